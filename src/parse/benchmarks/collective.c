#include "parse/benchmarks/collective.h"

#include <math.h>

const char *lr_collective_normalize_name(const LrCell *name)
{
    const char *slash = memrchr(name->text, '/', name->length), *end = name->text + name->length;
    LrCell base = {.text = slash ? slash + 1 : name->text};
    const char *suffix = memmem(base.text, end - base.text, "_perf", 5);
    base.length = (suffix ? suffix : end) - base.text;
    const char *lower = lr_cell_intern(&base, true);
    const LrCollective *known = lr_collective_find(lower);
    return known ? lr_intern_string(known->name) : lower;
}

const char *lr_collective_from_program(const LrCell *program)
{
    const char *name = lr_collective_normalize_name(program);
    return lr_collective_find(name) || memmem(program->text, program->length, "_perf", 5) ? name
                                                                                          : nullptr;
}

// Returns the only collective whose name occurs in `text` followed by `suffix`; else null.
static const LrCollective *find_in_text(const char *text, const char *suffix)
{
    const LrCollective *found = nullptr;
    for (const char *at = text; at && *at; at++) {
        if (at > text && g_ascii_isalpha(at[-1]))
            continue;
        for (const LrCollective *collective = lr_collectives; collective->name; collective++) {
            const char *rest = lr_collective_skip_name(collective, at);
            if (!rest || g_ascii_isalpha(*rest) || !lr_skip_prefix(rest, suffix))
                continue;
            if (found && found != collective)
                return nullptr;
            found = collective;
            at = rest - 1;
            break;
        }
    }
    return found;
}

bool lr_collective_is_in_text(const char *text)
{
    return find_in_text(text, "") != nullptr;
}

const char *lr_collective_find_in_command(const char *line)
{
    const LrCollective *found = find_in_text(line, "_perf");
    return found ? found->name : nullptr;
}

void lr_collective_add_library(LrTable *table, guint64 code)
{
    if (!code)
        return;
    // The minor version took one digit until 2.9.
    guint64 major = code < 10000 ? 1000 : 10000;
    g_autofree char *version = g_strdup_printf("%u.%u.%u", (guint)(code / major),
                                               (guint)(code % major / 100), (guint)(code % 100));
    lr_table_add_version(
        table, lr_dims_has_value(&table->dims, LR_DIM_TOOL, LR_TOOL_RCCL) ? "rccl" : "nccl",
        version);
}

void lr_collective_note_unchecked(LrTable *table, bool checked)
{
    if (table->row_count && !checked)
        lr_table_add_finding(table, LR_FINDING(data_not_checked), nullptr);
}

// Whether the printed bandwidths, which are rounded, can have this ratio.
static bool has_ratio(const LrRowSignature *signature, double min_ratio, double max_ratio)
{
    double tolerance = 0.016 + (signature->algbw >= 1000 ? 0.15 : 0);
    return signature->busbw >= signature->algbw * min_ratio - tolerance &&
           signature->busbw <= signature->algbw * max_ratio + tolerance;
}

// `rank_count` is 0 when unknown.
static bool matches_bus_factor(const LrCollective *collective, const LrRowSignature *signature,
                               double rank_count)
{
    if (!collective->pass_count || collective->scales_algbw)
        return has_ratio(signature, 1, 1);
    // Before 2020-06, all_gather and reduce_scatter also had the factor in algbw.
    if (signature->is_old && collective->divides_buffer && has_ratio(signature, 1, 1))
        return true;
    if (!rank_count)
        return signature->busbw == 0 ||
               has_ratio(signature, lr_collective_compute_bus_factor(collective, 2),
                         collective->pass_count);
    double factor = lr_collective_compute_bus_factor(collective, rank_count);
    return has_ratio(signature, factor, factor);
}

static bool matches_redop(const LrCollective *collective, const LrRowSignature *signature)
{
    if (signature->is_old)
        return signature->redop == collective->old_redop;
    // For some weeks of 2022, "none" was blank.
    return signature->redop == collective->redop ||
           (signature->redop == LR_REDOP_CELL_BLANK && collective->redop == LR_REDOP_CELL_NONE);
}

static bool matches_in_place_check(const LrCollective *collective, const LrRowSignature *signature)
{
    if (signature->is_old || !signature->checks)
        return true;
    return collective->skips_in_place_check ? !signature->checks_in_place
                                            : !signature->skips_in_place;
}

static bool matches_signature(const LrCollective *collective, const LrRowSignature *signature,
                              double rank_count)
{
    if (!signature->is_known)
        return true;
    if (signature->parts && rank_count != 1 && collective->divides_buffer != (signature->parts > 1))
        return false;
    return collective->has_root == signature->has_root && matches_redop(collective, signature) &&
           matches_in_place_check(collective, signature) &&
           matches_bus_factor(collective, signature, rank_count);
}

// From the parts of the buffer, or if only one rank count gives all_reduce's bus factor; else 0.
static double infer_rank_count(const LrRowSignature *signature)
{
    double parts = signature->parts;
    if (parts > 1)
        return parts == floor(parts) && parts < G_MAXINT ? parts : 0;
    const LrCollective *all_reduce = lr_collective_find("all_reduce");
    double count = round(2 / (2 - signature->busbw / signature->algbw));
    bool is_unique = count > 2 && count < 1024 &&
                     matches_bus_factor(all_reduce, signature, count) &&
                     !matches_bus_factor(all_reduce, signature, count + 1) &&
                     !matches_bus_factor(all_reduce, signature, count - 1);
    return is_unique ? count : 0;
}

// The collectives that the rows can be from.
typedef struct {
    guint count;
    const LrCollective *only; // null unless `count` is 1
    char names[256];
} Candidates;

static Candidates find_candidates(const LrRowSignature *signature, double rank_count)
{
    Candidates candidates = {};
    for (const LrCollective *collective = lr_collectives; collective->name; collective++) {
        if (collective->is_always_named || !matches_signature(collective, signature, rank_count))
            continue;
        if (candidates.count++)
            g_strlcat(candidates.names, " or ", sizeof candidates.names);
        g_strlcat(candidates.names, collective->name, sizeof candidates.names);
        candidates.only = candidates.count == 1 ? collective : nullptr;
    }
    if (!candidates.count)
        g_strlcpy(candidates.names, "no known collective", sizeof candidates.names);
    return candidates;
}

void lr_collective_infer(LrInvocationState *invocation, const LrRowSignature *signature)
{
    LrTable *table = invocation->table;
    double rank_count = (double)lr_dims_get_integer(&table->dims, LR_DIM_RANKS);
    if (!rank_count && (rank_count = infer_rank_count(signature)))
        lr_table_set_integer(table, LR_DIM_RANKS, (gint64)rank_count);
    if (table->dims.value[LR_DIM_OPERATION])
        return;

    Candidates candidates = find_candidates(signature, rank_count);
    const LrCollective *hints[] = {lr_collective_find(invocation->echoed_collective),
                                   candidates.only,
                                   lr_collective_find(invocation->hints->operation),
                                   find_in_text(invocation->hints->name, "")};
    for (guint i = 0; i < G_N_ELEMENTS(hints); i++) {
        if (!hints[i] || (candidates.count && !matches_signature(hints[i], signature, rank_count)))
            continue;
        lr_table_set_dim(table, LR_DIM_OPERATION, hints[i]->name);
        bool is_from_file_name = i + 1 == G_N_ELEMENTS(hints);
        if (is_from_file_name && signature->is_known)
            lr_table_add_finding(table, LR_FINDING(operation_from_file_name),
                                 LR_VALUES(LR_TEXT("candidates", candidates.names),
                                           LR_TEXT("operation", hints[i]->name)));
        return;
    }
    if (signature->is_known)
        lr_table_add_finding(table, LR_FINDING(operation_ambiguous),
                             LR_VALUES(LR_TEXT("candidates", candidates.names)));
}
