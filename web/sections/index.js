// The sections that have a script, by the id of their element. src/report/html/page.c has the
// table of all sections.
import { addComparisons } from "./comparison.js";
import { addFleet } from "./fleet.js";
import { addHistory } from "./history.js";
import { addInventory } from "./inventory.js";
import { addScaling } from "./scaling.js";
import { addSummary } from "./summary.js";
import { addTimeline } from "./timeline.js";

/** @type {Record<string, SectionFunction>} */
export const SECTIONS = {
    summary: addSummary,
    fleet: addFleet,
    timeline: addTimeline,
    trends: addHistory,
    scaling: addScaling,
    comparisons: addComparisons,
    inventory: addInventory,
};
