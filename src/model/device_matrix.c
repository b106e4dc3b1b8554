#include "model/device_matrix.h"

#include "util/statistics.h"

static LrDeviceInfo *get_or_add_devices(LrTable *table)
{
    if (!table->devices) {
        table->devices = g_new(LrDeviceInfo, 1);
        table->devices->gpus = g_array_new(false, true, sizeof(LrLoggedGpu));
        table->devices->evaluated_paths = g_hash_table_new(nullptr, nullptr);
        table->devices->printed_gpu_counts = g_hash_table_new(nullptr, nullptr);
    }
    return table->devices;
}

LrLoggedGpu *lr_table_get_or_add_gpu(LrTable *table, guint64 index)
{
    if (index >= LR_MAX_GPUS)
        return nullptr;
    GArray *gpus = get_or_add_devices(table)->gpus;
    g_array_set_size(gpus, MAX(gpus->len, index + 1));
    return &g_array_index(gpus, LrLoggedGpu, index);
}

LrLoggedGpu lr_table_get_gpu(const LrTable *table, guint index)
{
    if (!table->devices || index >= table->devices->gpus->len)
        return (LrLoggedGpu){};
    return g_array_index(table->devices->gpus, LrLoggedGpu, index);
}

void lr_table_set_evaluated_paths(LrTable *table, const char *operation, LrCopyPaths paths)
{
    g_hash_table_insert(get_or_add_devices(table)->evaluated_paths,
                        (gpointer)lr_intern_string(operation), GUINT_TO_POINTER(paths));
}

static int parse_gpu_index(const char *name)
{
    if (!name || !g_str_has_prefix(name, "gpu"))
        return -1;
    guint64 index = g_ascii_strtoull(name + strlen("gpu"), nullptr, 10);
    return index < LR_MAX_GPUS ? (int)index : -1;
}

static guint get_printed_gpu_count(const LrDeviceInfo *devices, const char *operation)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(devices->printed_gpu_counts, operation));
}

void lr_table_add_printed_cell(LrTable *table, const char *operation, const char *source,
                               const char *destination)
{
    LrDeviceInfo *devices = get_or_add_devices(table);
    guint gpu_count = (guint)(MAX(parse_gpu_index(source), parse_gpu_index(destination)) + 1);
    if (gpu_count > get_printed_gpu_count(devices, operation))
        g_hash_table_insert(devices->printed_gpu_counts, (gpointer)operation,
                            GUINT_TO_POINTER(gpu_count));
}

int lr_matrix_cell_get_gpu_index(const LrSeries *cell, LrDim dim)
{
    return parse_gpu_index(cell->dims->value[dim]);
}

LrCopyPaths lr_matrix_cell_get_path(const LrSeries *cell)
{
    int source = lr_matrix_cell_get_gpu_index(cell, LR_DIM_SOURCE_DEVICE);
    int destination = lr_matrix_cell_get_gpu_index(cell, LR_DIM_DESTINATION_DEVICE);
    if (source >= 0 && destination >= 0)
        return source == destination ? LR_PATH_LOCAL : LR_PATH_PEER;
    if (destination >= 0 && g_str_has_prefix(cell->dims->value[LR_DIM_SOURCE_DEVICE], "cpu"))
        return LR_PATH_FROM_HOST;
    if (source >= 0 && g_str_has_prefix(cell->dims->value[LR_DIM_DESTINATION_DEVICE], "cpu"))
        return LR_PATH_TO_HOST;
    return LR_PATH_NONE;
}

double lr_matrix_cell_get_value(const LrSeries *cell)
{
    if (cell->point_count == 1)
        return cell->values[0];
    g_autofree double *values = g_memdup2(cell->values, cell->point_count * sizeof *values);
    return lr_compute_median(values, cell->point_count);
}

static void free_matrix(gpointer data)
{
    LrDeviceMatrix *matrix = data;
    g_ptr_array_unref(matrix->cells);
    g_free(matrix);
}

static LrDeviceMatrix *create_matrix(const LrTable *table, const LrSeries *cell)
{
    LrDeviceMatrix *matrix = g_new0(LrDeviceMatrix, 1);
    matrix->table = table;
    matrix->operation = cell->dims->value[LR_DIM_OPERATION];
    matrix->metric = cell->metric;
    matrix->paths =
        GPOINTER_TO_UINT(g_hash_table_lookup(table->devices->evaluated_paths, matrix->operation));
    matrix->gpu_count = get_printed_gpu_count(table->devices, matrix->operation);
    matrix->cells = g_ptr_array_new();
    return matrix;
}

GPtrArray *lr_table_list_matrices(const LrTable *table)
{
    GPtrArray *matrices = g_ptr_array_new_with_free_func(free_matrix);
    if (!table->devices)
        return matrices;
    g_autoptr(GHashTable) by_operation = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrSeries, cell, table->series) {
        if (!cell->point_count)
            continue;
        LrDeviceMatrix *matrix =
            g_hash_table_lookup(by_operation, cell->dims->value[LR_DIM_OPERATION]);
        if (!matrix) {
            matrix = create_matrix(table, cell);
            g_hash_table_insert(by_operation, (gpointer)matrix->operation, matrix);
            g_ptr_array_add(matrices, matrix);
        }
        int highest = MAX(lr_matrix_cell_get_gpu_index(cell, LR_DIM_SOURCE_DEVICE),
                          lr_matrix_cell_get_gpu_index(cell, LR_DIM_DESTINATION_DEVICE));
        matrix->gpu_count = MAX(matrix->gpu_count, (guint)(highest + 1));
        g_ptr_array_add(matrix->cells, cell);
    }
    return matrices;
}

const char *lr_test_get_device_host(const LrTest *test, const LrTable *table)
{
    if (test->hosts && test->hosts[0] && !test->hosts[1])
        return lr_intern_string(test->hosts[0]);
    return table && table->hosts->len ? table->hosts->pdata[0] : lr_intern_string(test->name);
}
