// The GPU links section: an overview of the nodes, and a heatmap of each matrix.
#include "model/device_matrix.h"
#include "report/html/sections.h"

#include <math.h>

// These keep the page small for a large fleet. Nodes with a low cell are always listed.
constexpr guint MAX_OVERVIEW_ROWS = 128;
constexpr guint MAX_DRAWN_CELLS = 40000;
constexpr guint MAX_OPEN_NODES = 3;
constexpr guint SHADE_COUNT = 5;

// The matrices of one table.
typedef struct {
    const LrTest *test;
    const char *host;
    GPtrArray *matrices;
    double lowest_ratio; // of a low cell to its reference; 1 without any
} NodeMatrices;

static void free_node(gpointer data)
{
    NodeMatrices *node = data;
    g_ptr_array_unref(node->matrices);
    g_free(node);
}

static double compute_ratio(const LrSeries *cell)
{
    return cell->low_reference ? lr_matrix_cell_get_value(cell) / cell->low_reference : 1;
}

static gint compare_by_severity(gconstpointer left, gconstpointer right)
{
    const NodeMatrices *a = *(NodeMatrices *const *)left, *b = *(NodeMatrices *const *)right;
    if (a->lowest_ratio != b->lowest_ratio)
        return a->lowest_ratio < b->lowest_ratio ? -1 : 1;
    bool a_failed = lr_test_result_is_failure(a->test->result);
    if (a_failed != lr_test_result_is_failure(b->test->result))
        return a_failed ? -1 : 1;
    return strverscmp(a->host, b->host);
}

static GPtrArray *list_nodes(const LrReport *report)
{
    GPtrArray *nodes = g_ptr_array_new_with_free_func(free_node);
    LR_FOREACH (const LrTest, test, report->tests) {
        LR_FOREACH (const LrTable, table, test->tables) {
            if (!table->devices || !table->series->len)
                continue;
            NodeMatrices *node = g_new(NodeMatrices, 1);
            *node = (NodeMatrices){test, lr_test_get_device_host(test, table),
                                   lr_table_list_matrices(table), 1};
            LR_FOREACH (const LrSeries, cell, table->series)
                node->lowest_ratio = fmin(node->lowest_ratio, compute_ratio(cell));
            g_ptr_array_add(nodes, node);
        }
    }
    g_ptr_array_sort(nodes, compare_by_severity);
    return nodes;
}

// The shade shows the value beside `highest`; a low cell is marked besides its color.
static void write_cell(LrHtmlWriter *page, const LrSeries *cell, double highest)
{
    if (!cell) {
        lr_html_append(page, "<td>");
        return;
    }
    double value = lr_matrix_cell_get_value(cell);
    if (cell->low_reference)
        lr_html_append(page, "<td class=\"low\" title=\"expected %s\">&#9660;%s",
                       lr_format_number(cell->low_reference).text, lr_format_number(value).text);
    else
        lr_html_append(page, "<td class=\"s%u\">%s",
                       (guint)lround(pow(MIN(value / highest, 1), 2) * (SHADE_COUNT - 1)),
                       lr_format_number(value).text);
}

static GPtrArray *list_devices(const LrDeviceMatrix *matrix, LrDim dim)
{
    GPtrArray *names = g_ptr_array_new();
    LR_FOREACH (const LrSeries, cell, matrix->cells)
        if (!g_ptr_array_find(names, cell->dims->value[dim], nullptr))
            g_ptr_array_add(names, (gpointer)cell->dims->value[dim]);
    g_ptr_array_sort(names, lr_compare_natural);
    return names;
}

// Local copies are tens of times faster than any link, and would leave the rest one shade.
static double find_highest(const LrDeviceMatrix *matrix)
{
    double highest = 0, highest_local = 0;
    LR_FOREACH (const LrSeries, cell, matrix->cells) {
        double *target = lr_matrix_cell_get_path(cell) == LR_PATH_LOCAL ? &highest_local : &highest;
        *target = fmax(*target, lr_matrix_cell_get_value(cell));
    }
    return highest ?: highest_local;
}

static void write_heatmap(LrHtmlWriter *page, const LrDeviceMatrix *matrix)
{
    g_autoptr(GPtrArray) rows = list_devices(matrix, LR_DIM_SOURCE_DEVICE);
    g_autoptr(GPtrArray) columns = list_devices(matrix, LR_DIM_DESTINATION_DEVICE);
    g_autofree const LrSeries **grid = g_new0(const LrSeries *, rows->len * columns->len);
    LR_FOREACH (const LrSeries, cell, matrix->cells) {
        guint row = 0, column = 0;
        g_ptr_array_find(rows, cell->dims->value[LR_DIM_SOURCE_DEVICE], &row);
        g_ptr_array_find(columns, cell->dims->value[LR_DIM_DESTINATION_DEVICE], &column);
        grid[row * columns->len + column] = cell;
    }
    lr_html_append(
        page, "<figure><figcaption>%t (%s)</figcaption><table class=\"links\"><tr><th>from \\ to",
        matrix->operation, lr_metrics[matrix->metric].unit);
    LR_FOREACH (const char, name, columns)
        lr_html_append(page, "<th scope=\"col\">%t", name);
    double highest = find_highest(matrix);
    LR_FOREACH (const char, row, rows) {
        lr_html_append(page, "<tr><th scope=\"row\">%t", row);
        for (guint column = 0; column < columns->len; column++)
            write_cell(page, grid[row_index * columns->len + column], highest);
    }
    lr_html_append(page, "</table></figure>\n");
}

static bool is_worse(const LrSeries *cell, const LrSeries *other)
{
    bool is_low = cell->low_reference > 0;
    return is_low != (other->low_reference > 0)
               ? is_low
               : lr_matrix_cell_get_value(cell) < lr_matrix_cell_get_value(other);
}

// The cell that stands for a matrix: the lowest of those marked low, else of those evaluated.
static const LrSeries *find_worst_cell(const LrDeviceMatrix *matrix)
{
    const LrSeries *worst = nullptr;
    LR_FOREACH (const LrSeries, cell, matrix->cells) {
        if (!(matrix->paths & lr_matrix_cell_get_path(cell)))
            continue;
        if (!worst || is_worse(cell, worst))
            worst = cell;
    }
    return worst;
}

static const LrSeries *find_operation_cell(const NodeMatrices *node, const char *operation)
{
    LR_FOREACH (const LrDeviceMatrix, matrix, node->matrices)
        if (matrix->operation == operation)
            return find_worst_cell(matrix);
    return nullptr;
}

static void write_overview(LrHtmlWriter *page, const GPtrArray *nodes)
{
    g_autoptr(GPtrArray) operations = g_ptr_array_new();
    g_autoptr(GArray) highest = g_array_new(false, true, sizeof(double));
    LR_FOREACH (const NodeMatrices, node, nodes) {
        LR_FOREACH (const LrDeviceMatrix, matrix, node->matrices) {
            const LrSeries *worst = find_worst_cell(matrix);
            guint index = operations->len;
            if (!worst)
                continue;
            if (!g_ptr_array_find(operations, matrix->operation, &index))
                g_ptr_array_add(operations, (gpointer)matrix->operation);
            g_array_set_size(highest, operations->len);
            g_array_index(highest, double, index) =
                fmax(g_array_index(highest, double, index), lr_matrix_cell_get_value(worst));
        }
    }
    lr_html_append(
        page,
        "<figure><figcaption>The lowest cell of each matrix (GB/s), worst node first</figcaption>"
        "<table class=\"links overview\"><tr><th>Node<th>Result");
    LR_FOREACH (const char, operation, operations)
        lr_html_append(page, "<th scope=\"col\">%t", operation);
    guint omitted_count = 0;
    LR_FOREACH (const NodeMatrices, node, nodes) {
        if (node_index >= MAX_OVERVIEW_ROWS && node->test->result == LR_RESULT_PASSED) {
            omitted_count++;
            continue;
        }
        lr_html_append(page, "<tr><th scope=\"row\">%t<td>", node->host);
        lr_html_write_status(page, lr_test_result_to_string(node->test->result));
        LR_FOREACH (const char, operation, operations)
            write_cell(page, find_operation_cell(node, operation),
                       g_array_index(highest, double, operation_index));
    }
    lr_html_append(page, "</table></figure>\n");
    if (omitted_count)
        lr_html_append(page, "<p>Passing nodes that are not listed: %u.</p>\n", omitted_count);
}

static bool has_low_cell(const LrDeviceMatrix *matrix)
{
    const LrSeries *worst = find_worst_cell(matrix);
    return worst && worst->low_reference;
}

// Matrices with a low cell come first. Returns the number of cells drawn.
static guint write_node(LrHtmlWriter *page, const NodeMatrices *node, bool is_open)
{
    lr_html_append(page, "<details class=\"matrices\"%s><summary>%t ", is_open ? " open" : "",
                   node->host);
    lr_html_write_status(page, lr_test_result_to_string(node->test->result));
    lr_html_append(page, "</summary><div>");
    guint cell_count = 0;
    for (int pass = 0; pass < 2; pass++) {
        LR_FOREACH (const LrDeviceMatrix, matrix, node->matrices) {
            if (has_low_cell(matrix) != (pass == 0))
                continue;
            write_heatmap(page, matrix);
            cell_count += matrix->cells->len;
        }
    }
    lr_html_append(page, "</div></details>\n");
    return cell_count;
}

static void write_section(LrHtmlWriter *page)
{
    g_autoptr(GPtrArray) nodes = list_nodes(page->report);
    if (nodes->len > 1)
        write_overview(page, nodes);
    guint cell_count = 0, drawn_count = 0;
    for (; drawn_count < nodes->len && cell_count < MAX_DRAWN_CELLS; drawn_count++) {
        const NodeMatrices *node = nodes->pdata[drawn_count];
        cell_count +=
            write_node(page, node,
                       nodes->len == 1 || (drawn_count < MAX_OPEN_NODES && node->lowest_ratio < 1));
    }
    if (drawn_count < nodes->len)
        lr_html_append(page, "<p>The matrices of %u more nodes are in measurements.csv.</p>\n",
                       nodes->len - drawn_count);
}

static bool has_matrices(const LrReportView *view)
{
    LR_FOREACH (const LrTest, test, view->report->tests)
        LR_FOREACH (const LrTable, table, test->tables)
            if (table->devices && table->series->len)
                return true;
    return false;
}

const LrHtmlSection lr_html_gpu_matrices_section = {
    .id = "gpu-links",
    .title = "GPU links",
    .is_present = has_matrices,
    .write = write_section,
};
