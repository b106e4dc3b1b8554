// Text search for the page's search boxes.

const HOST_RANGE = /([\w.-]*)\[([\d,-]+)\]([\w.-]*)/g;
// Bounds the cost of text that only resembles a host list, such as "n[1-999999999]".
const MAX_EXPANDED_HOSTS = 65536;

/**
 * `text` followed by each host in its host lists: "n[08-10]" adds "n08 n09 n10".
 * @param {string} text
 */
function expandHostLists(text) {
    const names = [text];
    for (const [, prefix, ranges, suffix] of text.matchAll(HOST_RANGE)) {
        for (const range of ranges.split(",")) {
            const [first, last = first] = range.split("-");
            const end = Math.min(Number(last), Number(first) + MAX_EXPANDED_HOSTS - names.length);
            for (let offset = 0; offset <= end - Number(first); offset++) {
                const digits = String(Number(first) + offset).padStart(first.length, "0");
                names.push(prefix + digits + suffix);
            }
        }
    }
    return names.join(" ");
}

/**
 * Whether `text` contains every token of `query`, also as a host inside a range.
 * @param {string} text
 * @param {string} query
 */
export function matchesQuery(text, query) {
    if (!query) return true;
    const haystack = expandHostLists(text.toLowerCase());
    return query
        .toLowerCase()
        .split(/\s+/)
        .every((token) => haystack.includes(token));
}
