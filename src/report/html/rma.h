// For each failed node, the evidence that a vendor asks for in a return (RMA).
#pragma once

#include "report/html/writer.h"

void lr_html_write_rma_summaries(LrHtmlWriter *page, const LrInventory *inventory);

// The caller closes the table with "</tbody></table></div>".
void lr_html_begin_delta_table(LrHtmlWriter *page);
void lr_html_write_delta_row(LrHtmlWriter *page, const LrNodeInventory *node,
                             const LrCounterDelta *delta);
