#include "model/dimension.h"

#include "util/intern.h"

const LrDimInfo lr_dimensions[LR_DIM_COUNT] = {
    [LR_DIM_TOOL] = {"tool", false},
    [LR_DIM_OPERATION] = {"operation", false},
    [LR_DIM_PLACEMENT] = {"placement", false},
    [LR_DIM_BATCH_SIZE] = {"batch_size", true},
    [LR_DIM_BANDWIDTH_BASIS] = {"bandwidth_basis", false},
    [LR_DIM_BACKEND] = {"backend", false},
    [LR_DIM_SOURCE_MEMORY] = {"source_memory", false},
    [LR_DIM_TARGET_MEMORY] = {"target_memory", false},
    [LR_DIM_DATATYPE] = {"datatype", false},
    [LR_DIM_REDOP] = {"redop", false},
    [LR_DIM_ROOT] = {"root", true},
    [LR_DIM_RANKS] = {"ranks", true},
    [LR_DIM_NODES] = {"nodes", true},
    [LR_DIM_GPU] = {"gpu", false},
    [LR_DIM_SOURCE_DEVICE] = {"source_device", false},
    [LR_DIM_DESTINATION_DEVICE] = {"destination_device", false},
};

bool lr_dim_from_name(const char *name, LrDim *dim)
{
    for (*dim = 0; *dim < LR_DIM_COUNT; (*dim)++)
        if (g_str_equal(name, lr_dimensions[*dim].name))
            return true;
    return false;
}

void lr_dims_set(LrDims *dims, LrDim dim, const char *value)
{
    dims->value[dim] = value && *value ? lr_intern_string(value) : nullptr;
}

void lr_dims_set_integer(LrDims *dims, LrDim dim, gint64 value)
{
    char text[24];
    g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, value);
    lr_dims_set(dims, dim, text);
}

gint64 lr_dims_get_integer(const LrDims *dims, LrDim dim)
{
    return dims->value[dim] ? g_ascii_strtoll(dims->value[dim], nullptr, 10) : 0;
}

bool lr_dims_has_value(const LrDims *dims, LrDim dim, const char *value)
{
    return g_strcmp0(dims->value[dim], value) == 0;
}

guint lr_dims_hash(gconstpointer dims)
{
    guint hash = 0;
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++)
        hash = hash * 31 + GPOINTER_TO_UINT(((const LrDims *)dims)->value[dim]);
    return hash;
}

gboolean lr_dims_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(LrDims)) == 0;
}
