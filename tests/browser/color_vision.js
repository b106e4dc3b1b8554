// How far apart colors look with normal and with deficient color vision.

// On linear RGB: none, then protanopia, deuteranopia and tritanopia (Machado and others, 2009).
// prettier-ignore
const VISIONS = [
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.28, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
];
// prettier-ignore
const [TO_CONES, TO_OKLAB] = [
    [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]],
    [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]],
];

const multiply = (matrix, vector) =>
    matrix.map((row) => row.reduce((sum, factor, i) => sum + factor * vector[i], 0));

function simulateVision(hex, vision) {
    const linear = [1, 3, 5]
        .map((at) => parseInt(hex.slice(at, at + 2), 16) / 255)
        .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    const seen = multiply(vision, linear).map((part) => Math.min(Math.max(part, 0), 1));
    return multiply(TO_OKLAB, multiply(TO_CONES, seen).map(Math.cbrt));
}

/** The least distance in Oklab between any two of the colors. About 0.02 is just noticeable. */
export function computeMinDistance(colors) {
    const distances = VISIONS.flatMap((vision) => {
        const seen = colors.map((hex) => simulateVision(hex, vision));
        return seen.flatMap((a, i) =>
            seen.slice(0, i).map((b) => Math.hypot(...a.map((part, k) => part - b[k]))),
        );
    });
    return Math.min(...distances);
}
