// Lets each RMA summary be printed without the rest of the report.
import { buildButton } from "../core/dom.js";

/** @type {SectionFunction} */
export function addInventory(_data, section) {
    for (const summary of section.querySelectorAll(".rma")) {
        const button = buildButton("Print this summary", () => {
            summary.classList.add("print-only");
            addEventListener("afterprint", () => summary.classList.remove("print-only"), {
                once: true,
            });
            print();
        });
        summary.append(button);
    }
    return () => {};
}
