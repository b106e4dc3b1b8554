#include "model/fabric/matrix.h"

LrFabricMatrix *lr_fabric_matrix_new(const char *stage, const char *rail, GPtrArray *nodes,
                                     GPtrArray *tests)
{
    LrFabricMatrix *matrix = g_new(LrFabricMatrix, 1);
    *matrix = (LrFabricMatrix){
        .stage = stage,
        .rail = rail,
        .nodes = g_ptr_array_ref(nodes),
        .tests = g_ptr_array_ref(tests),
        .cells = g_array_new(false, false, sizeof(LrFabricCell)),
    };
    return matrix;
}

LrFabricMatrix *lr_fabric_matrix_share(const LrFabricMatrix *matrix)
{
    g_ptr_array_ref(matrix->nodes);
    g_ptr_array_ref(matrix->tests);
    g_array_ref(matrix->cells);
    return g_memdup2(matrix, sizeof *matrix);
}

void lr_fabric_matrix_free(LrFabricMatrix *matrix)
{
    g_ptr_array_unref(matrix->nodes);
    g_ptr_array_unref(matrix->tests);
    g_array_unref(matrix->cells);
    g_free(matrix);
}
