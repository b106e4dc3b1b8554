#include "model/gpu_spec.h"

#include "util/intern.h"

// docs/targets.md has this table with its sources. Add no row without one. A name matches when each
// of its hyphen-separated tokens occurs, so a card precedes the module of the same model.
static const LrGpuSpec gpu_specs[] = {
    // The slowest link between the sockets of a host of the card's PCIe generation: NCCL's
    // src/graph/topo.h. The line rate is that of the card's NVLink bridge, if it can have one.
    {"a100-pcie", "PCIe", LR_GPU_PCIE, 8, 300, 10, 0, 0, 25},
    {"a800-pcie", "PCIe", LR_GPU_PCIE, 8, 200, 10, 0, 0, 25},
    {"l40s", "PCIe", LR_GPU_PCIE, 8, 31, 10, 0, 0, 25},
    {"h100-pcie", "PCIe", LR_GPU_PCIE, 8, 300, 16, 0, 0, 50},
    {"h800-pcie", "PCIe", LR_GPU_PCIE, 8, 200, 16, 0, 0, 50},
    {"h100-nvl", "PCIe", LR_GPU_PCIE, 8, 300, 16, 0, 0, 50},
    {"h200-nvl", "PCIe", LR_GPU_PCIE, 8, 450, 16, 0, 0, 50},
    // 12 and 8 links x 20: topo.h.
    {"a100", "NVLink", LR_GPU_SWITCHED_OR_MESH, 8, 300, 240, 80, 0, 25},
    {"a800", "NVLink", LR_GPU_SWITCHED, 8, 200, 160, 0, 0, 25},
    // 18 and 8 links x 20.6: topo.h. NVLS: NVIDIA/nccl-tests#212, NVIDIA/nccl#1374.
    {"h100", "NVLink", LR_GPU_SWITCHED_OR_MESH, 8, 450, 370, 370.0 / 3, 480, 50},
    {"h200", "NVLink", LR_GPU_SWITCHED_OR_MESH, 8, 450, 370, 370.0 / 3, 480, 50},
    {"h20", "NVLink", LR_GPU_SWITCHED, 8, 450, 370, 0, 480, 50},
    {"h800", "NVLink", LR_GPU_SWITCHED, 8, 200, 164.8, 0, 215, 50},
    // The H100's links, at 150 to each of three peers: JUPITER's hardware overview.
    {"gh200", "NVLink", LR_GPU_MESH, 4, 450, 370, 370.0 / 3, 0, 50},
    // 18 links x 40.1: topo.h. NVLS: NVIDIA/nccl#1807, coreweave/nccl-tests#43, NCCL's docs/perf.
    {"b200", "NVLink", LR_GPU_SWITCHED, 8, 900, 722, 0, 830, 50},
    {"gb200", "NVLink", LR_GPU_SWITCHED, 4, 900, 722, 0, 835, 50},
    {"b300", "NVLink", LR_GPU_SWITCHED, 8, 900, 722, 0, 843, 100},
    {"gb300", "NVLink", LR_GPU_SWITCHED, 4, 900, 722, 0, 830, 100},
    // AMD's acceptance thresholds of 125 and 230, divided by the MI300X's 304/336. One link: RCCL's
    // src/graph/topo.h.
    {"mi250x", "xGMI", LR_GPU_PARTIAL_MESH, 8, 350, 138, 36, 0, 25},
    {"mi250", "xGMI", LR_GPU_PARTIAL_MESH, 8, 350, 138, 36, 0, 25},
    {"mi300a", "xGMI", LR_GPU_MESH, 4, 384, 255, 85, 0, 25},
    // 7 links x 48: AMD's article on RCCL and xGMI, and RCCL's topo.h for all of gfx942.
    {"mi300x", "xGMI", LR_GPU_MESH, 8, 448, 336, 48, 0, 50},
    {"mi308x", "xGMI", LR_GPU_MESH, 8, 448, 336, 48, 0, 50},
    {"mi325x", "xGMI", LR_GPU_MESH, 8, 448, 336, 48, 0, 50},
    // 7 links x 76.8 (16 lanes at the 38.4 Gb/s of ROCm's docs), at the MI300X's efficiency of 75%.
    // On part of a node RCCL reaches only the 48 a link of its topo.h.
    {"mi350x", "xGMI", LR_GPU_MESH, 8, 537.6, 403.2, 48, 0, 50},
    {"mi355x", "xGMI", LR_GPU_MESH, 8, 537.6, 403.2, 48, 0, 50},
};

// The alphanumeric tokens of a name. A short token packs into an integer.
typedef struct {
    guint64 keys[16];
    guint count;
} Tokens;

// Returns the key of the token at `*text`, and advances past it.
static guint64 consume_token(const char **text)
{
    guint64 key = 0;
    for (; g_ascii_isalnum(**text); (*text)++)
        key = key << 8 | (guchar)(**text | 0x20); // lower case; digits have this bit already
    return key;
}

static Tokens split_name(const char *name)
{
    Tokens tokens = {};
    while (*name && tokens.count < G_N_ELEMENTS(tokens.keys)) {
        if (g_ascii_isalnum(*name))
            tokens.keys[tokens.count++] = consume_token(&name);
        else
            name++;
    }
    return tokens;
}

// `expected` has tokens of at most seven characters, separated by hyphens.
static bool has_all_tokens(const Tokens *tokens, const char *expected)
{
    guint64 key = consume_token(&expected);
    for (guint i = 0; i < tokens->count; i++)
        if (tokens->keys[i] == key)
            return !*expected || has_all_tokens(tokens, expected + 1);
    return false;
}

static const LrGpuSpec *match_spec(const char *name)
{
    Tokens tokens = split_name(name);
    if (!tokens.count || has_all_tokens(&tokens, "mig"))
        return nullptr;
    bool is_card = has_all_tokens(&tokens, "pcie") || has_all_tokens(&tokens, "nvl");
    for (const LrGpuSpec *spec = gpu_specs; spec < gpu_specs + G_N_ELEMENTS(gpu_specs); spec++)
        if ((!is_card || spec->topology == LR_GPU_PCIE) && has_all_tokens(&tokens, spec->name))
            return spec;
    return nullptr;
}

// Evaluation repeats the lookup several times for each series.
const LrGpuSpec *lr_gpu_spec_find(const char *name)
{
    static thread_local const char *last_name; // interned
    static thread_local const LrGpuSpec *last_spec;
    if (name && g_strcmp0(name, last_name) != 0) {
        last_name = lr_intern_string(name);
        last_spec = match_spec(name);
    }
    return name ? last_spec : nullptr;
}

char *lr_gpu_spec_format_names()
{
    GString *names = g_string_new(nullptr);
    for (guint i = 0; i < G_N_ELEMENTS(gpu_specs); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", gpu_specs[i].name);
    return g_string_free(names, false);
}
