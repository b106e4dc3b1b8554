// The JSON that src/report/html/ writes, and the types that the script derives from it.

type Plot = import("uplot");

// Draws a section from the view state in the URL fragment. `anchor` is the id that a link targets.
type DrawFunction = (anchor?: string) => void;
// Called once, with the section's element.
type SectionFunction = (data: Data, section: HTMLElement) => DrawFunction;

type Column = (number | null)[];

interface Data {
    columns: Column[]; // number arrays, referenced by index
    metrics: Metric[];
    groups: Group[];
    origins: string[]; // where targets come from
    scaling?: ScalingStudy[];
    fleet?: Fleet;
    timeline?: TimelinePoint[];
    history?: HistoryData;
}

interface HistoryData {
    runs: HistoryRun[];
    charts: HistoryChart[];
}

interface HistoryRun {
    time: number; // seconds since 1970
    path: string;
    url: string | null;
    hasFailed: boolean;
}

interface HistoryChart {
    title: string;
    subtitle: string;
    runs: number; // a column of indexes into HistoryData.runs
    values: number; // a column
    changes: HistoryChange[];
}

interface HistoryChange {
    run: number;
    endRun: number;
    before: number;
    after: number;
    isWorse: boolean;
    isActive: boolean;
    context: string[];
}

interface TimelinePoint {
    iteration: number;
    stage: string;
    elapsed_seconds: number;
    min_gbs?: number;
    median_gbs?: number;
    errors: number;
}

interface Metric {
    name: string;
    title: string;
    unit: string;
    higherIsBetter: boolean;
}

interface Group {
    title: string;
    context: string;
    hasBusBandwidth: boolean;
    kinds: string[]; // labels of the sets of runs that may be aggregated
    placements: { name: string; fastest: FastestRuns[] }[];
    runCount: number; // above runs.length if the group is sampled
    failedCount: number;
    runs: Run[];
}

interface FastestRuns {
    size: number;
    lead: number; // over the next fastest run
    gain: number | null; // over the run with the library's default settings
    runs: number[]; // the fastest, then those tied with it
}

interface Run {
    label: string;
    detail: string;
    test: number;
    kind: number;
    result: string;
    isSuspect: boolean; // failed, an outlier, or a slow pair
    isOutsideSample?: boolean; // included for its findings, so it would bias a median
    failures: SeriesFailure[];
    curves: number; // the column that has a record for each of its StoredCurves
}

// A failure on one of a run's curves.
interface SeriesFailure {
    placement: number;
    metric: number;
    reference: "sol" | "baseline" | "median";
}

// `origin` is an index into Data.origins, and the members from `sizes` on are indexes into
// Data.columns; -1 if absent. In a column of sizes, -1 means "no size".
interface StoredCurve {
    placement: number;
    metric: number;
    sizes: number;
    values: number;
    low: number;
    high: number;
    sol: number;
    origin: number;
    baseline: number;
    change: number;
}

// Values at a group's sizes. An entry is undefined where the run lacks that size.
type AlignedValues = (number | null | undefined)[];

interface Curve {
    run: number;
    kind: number;
    isOutsideSample?: boolean;
    values: AlignedValues;
    low?: AlignedValues;
    high?: AlignedValues;
    sol?: AlignedValues;
    baseline?: AlignedValues;
    change?: AlignedValues;
    origin?: string;
}

// One metric of a group at one placement.
interface AlignedSeries {
    metric: Metric;
    metricIndex: number;
    placement: string; // empty if the benchmark has none
    title: string;
    unit: string;
    sizes: number[];
    curves: Curve[];
    getMedian: (kind: number) => AlignedValues | undefined; // undefined below three runs
    sharedSol?: AlignedValues; // if all runs have the same target
    sharedBaseline?: AlignedValues;
}

interface GroupViewState {
    group: Group;
    hasManyRuns: boolean;
    placement: number;
    seriesList: AlignedSeries[];
    shown: number[];
    medianKind: number | null; // the kind whose median is drawn
    style: (run: number) => SeriesStyle;
    describeRun: (run: number) => { label: string; style?: SeriesStyle };
    get: (key: string) => string | null;
    set: (key: string, value: string | null) => void; // also redraws the group
}

interface SeriesStyle {
    color: string; // a CSS variable
    shape?: string; // an SVG path around the origin
    dash?: number[];
}

interface Line extends SeriesStyle {
    label: string;
    values: AlignedValues;
    low?: AlignedValues;
    high?: AlignedValues;
    sol?: AlignedValues;
    baseline?: AlignedValues;
    efficiency?: AlignedValues;
    reference?: "sol" | "baseline";
    result?: string; // of a run
}

interface XAxis {
    name: string;
    positions: number[]; // ascending; one per value of a line
    formatPoint: (index: number) => string;
    computeTicks: (min: number, max: number, width: number) => number[]; // width in device pixels
    formatTick: (position: number) => string;
}

interface Chart {
    figure: HTMLElement;
    draw: () => Plot | null;
}

interface ScalingStudy {
    title: string;
    axis: "node" | "rank";
    counts: number[];
    bandwidthTitle: string;
    bandwidthSize: number | null;
    latencySize: number | null;
    series: ScalingSeries[];
}

interface ScalingSeries {
    label: string;
    referenceCount: number; // the count whose efficiency is 1
    points: ScalingPoint[];
}

interface ScalingPoint {
    count: number;
    bandwidth: number | null;
    latency: number | null;
    sol: number | null;
    efficiency: number | null;
    test: number;
    result: string;
}

// Nodes are referenced by their index in `nodes`, and outcomes by their index in OUTCOMES.
interface Fleet {
    isValidation: boolean; // its tests are evidence for the faults, and no verdicts of their own
    rounds: number;
    nodes: FleetNode[];
    reasons: string[];
    faults: Fault[];
    matrices: PairMatrix[];
}

interface FleetNode {
    name: string;
    group: string; // its switch or inferred group; or empty
    verdict: string;
    bandwidth: number | null;
    outcome: number; // the worst among the tests that count against it
    reasons: number[]; // indexes into Fleet.reasons
    stages: [string, string][];
    failedTests: NodeTest[]; // other than pair tests
}

interface NodeTest {
    kind: string;
    nodeCount: number;
    outcome: number;
    bandwidth: number | null;
    test: number;
}

interface Fault {
    id: string; // of its element
    part: string;
    name: string;
    verdict: string;
    sides: number[][]; // of a partition; else empty
}

// The results of one kind of pair test. core/pair_matrix.js decodes `spans` and `cells`.
interface PairMatrix {
    kind: string;
    pairCount: number;
    outcomeCounts: number[];
    maxBandwidth: number | null;
    medianBandwidth: number | null;
    step: number;
    spans: number[];
    cells: string;
    decodedCells?: string;
    results: PairResult[]; // exact, for a limited number of pairs, the worst first
}

interface PairResult {
    a: number;
    b: number;
    outcome: number;
    bandwidth: number | null;
    test: number | null;
}
