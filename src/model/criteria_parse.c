#include "model/criteria_parse.h"

#include "model/sweep.h"
#include "util/format.h"

#include <math.h>

constexpr int MAX_LIST_LENGTH = 5000;

typedef struct {
    LrCriteria *criteria;
    LrCriteriaErrorFunc on_error;
    gpointer data;
    char pointer[64]; // the JSON pointer of the object that is being parsed
} Parser;

G_GNUC_PRINTF(3, 4)
static void report_error(Parser *parser, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *error_pointer = g_strjoin("/", parser->pointer, key, nullptr);
    if (parser->on_error)
        parser->on_error(error_pointer, message, parser->data);
    if (!parser->criteria->error_message)
        parser->criteria->error_message = g_strdup_printf("%s: %s", error_pointer, message);
}

static double get_number(json_t *object, const char *key, double fallback)
{
    json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

// A number, quoted or not, and then `suffix`. Returns NAN for anything else.
static double parse_quoted_number(json_t *value, const char *suffix)
{
    if (json_is_number(value))
        return *suffix ? NAN : json_number_value(value);
    const char *text = json_string_value(value);
    char *end = nullptr;
    double number = text ? g_ascii_strtod(text, &end) : NAN;
    return isfinite(number) && end != text && g_str_equal(end + (*end == ' '), suffix) ? number
                                                                                       : NAN;
}

static double parse_fraction(json_t *value)
{
    double fraction = fmax(parse_quoted_number(value, ""), parse_quoted_number(value, "%") / 100);
    return fraction >= 0 ? fraction : NAN;
}

static double parse_fraction_member(Parser *parser, json_t *object, const char *key,
                                    double fallback, double limit)
{
    json_t *value = json_object_get(object, key);
    double fraction = parse_fraction(value);
    if (fraction < limit)
        return fraction;
    if (value)
        report_error(parser, key,
                     "expected a ratio such as 0.8 or a percentage such as 80%%, below %g%%",
                     limit * 100);
    return fallback;
}

static guint64 parse_size(Parser *parser, json_t *value, const char *key)
{
    guint64 size = (guint64)json_integer_value(value);
    if (json_is_string(value) ? !lr_parse_size(json_string_value(value), &size)
                              : !json_is_integer(value) || json_integer_value(value) < 0)
        report_error(parser, key, "expected a size such as 4096 or 1G");
    return size;
}

static void parse_size_range(Parser *parser, json_t *value, LrSelector *selector)
{
    selector->has_size = true;
    const char *text = json_string_value(value), *dots = text ? strstr(text, "..") : nullptr;
    if (!dots) {
        selector->min_size = selector->max_size = parse_size(parser, value, "match/size_bytes");
        return;
    }
    g_autofree char *from = g_strstrip(g_strndup(text, dots - text));
    g_autofree char *to = g_strstrip(g_strdup(dots + 2));
    selector->max_size = LR_NO_SIZE - 1;
    if ((*from && !lr_parse_size(from, &selector->min_size)) ||
        (*to && !lr_parse_size(to, &selector->max_size)) || selector->min_size > selector->max_size)
        report_error(parser, "match/size_bytes",
                     "expected an ascending range such as 1M..1G or 256M..");
}

static void parse_selector(Parser *parser, json_t *object, LrSelector *selector)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        LrDim dim;
        selector->key_count++;
        if (g_str_equal(key, "size_bytes"))
            parse_size_range(parser, value, selector);
        else if (!lr_dim_from_name(key, &dim))
            report_error(parser, "match", "unknown dimension \"%s\"", key);
        else if (json_is_number(value))
            lr_dims_set_integer(&selector->dims, dim, llround(json_number_value(value)));
        else
            lr_dims_set(&selector->dims, dim, json_string_value(value));
    }
}

static void parse_target(Parser *parser, LrCriterion *criterion)
{
    criterion->value = parse_quoted_number(json_object_get(criterion->source, "value"), "");
    if (!(criterion->value > 0))
        report_error(parser, "value", "a target must be a finite number above 0");
}

static void parse_gate(Parser *parser, LrCriterion *criterion, double margin)
{
    json_t *required = json_object_get(criterion->source, "required");
    if (required)
        criterion->coverage = json_is_true(required) ? LR_COVERAGE_EACH_TEST : LR_COVERAGE_NONE;
    criterion->margin = parse_fraction_member(parser, criterion->source, "margin", margin, 1);
    const char *metric = json_string_value(json_object_get(criterion->source, "metric"));
    if (g_strcmp0(metric, "average_bandwidth") == 0)
        criterion->kind = LR_CRITERION_AVERAGE;
    else if (metric && !lr_metric_from_name(metric, &criterion->metric)) {
        report_error(parser, "metric", "unknown metric \"%s\"", metric);
        criterion->metric = LR_METRIC_BANDWIDTH;
    }
}

static void parse_limit(Parser *parser, LrCriterion *criterion)
{
    parse_gate(parser, criterion, 0);
    criterion->min = get_number(criterion->source, "min", NAN);
    criterion->above = get_number(criterion->source, "above", NAN);
    criterion->max = get_number(criterion->source, "max", NAN);
    if (isnan(criterion->min) && isnan(criterion->above) && isnan(criterion->max))
        report_error(parser, nullptr, "a limit needs min, above or max");
    if (criterion->min > criterion->max || criterion->above >= criterion->max)
        report_error(parser, "max", "max must be above min and above");
    if (criterion->kind == LR_CRITERION_AVERAGE && criterion->selector.has_size)
        report_error(parser, "match/size_bytes", "the printed average covers all sizes");
}

static void parse_dip(Parser *parser, LrCriterion *criterion)
{
    parse_gate(parser, criterion, 0.05);
    const char *reference = json_string_value(json_object_get(criterion->source, "reference"));
    criterion->compares_with_peak = g_strcmp0(reference, "peak") == 0;
    json_t *sizes = json_object_get(criterion->source, "sizes");
    if (!sizes)
        return;
    criterion->sizes = g_array_new(false, false, sizeof(guint64));
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        guint64 size = parse_size(parser, json_array_get(sizes, i), "sizes");
        g_array_append_val(criterion->sizes, size);
    }
    g_array_sort(criterion->sizes, lr_compare_sizes);
}

static void parse_list(Parser *parser, const char *section, const char *key, LrCriterion defaults)
{
    static void (*const parse_by_kind[])(Parser *,
                                         LrCriterion *) = {[LR_CRITERION_TARGET] = parse_target,
                                                           [LR_CRITERION_LIMIT] = parse_limit,
                                                           [LR_CRITERION_DIP] = parse_dip};
    LrCriteria *criteria = parser->criteria;
    json_t *list = json_object_get(json_object_get(criteria->json, section), key);
    if (json_array_size(list) > MAX_LIST_LENGTH) {
        g_snprintf(parser->pointer, sizeof parser->pointer, "/%s", section);
        report_error(parser, key, "more than %d entries", MAX_LIST_LENGTH);
        return;
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_snprintf(parser->pointer, sizeof parser->pointer, "/%s/%s/%zu", section, key, i);
        LrCriterion *criterion = g_memdup2(&defaults, sizeof defaults);
        criterion->source = json_array_get(list, i);
        parse_selector(parser, json_object_get(criterion->source, "match"), &criterion->selector);
        parse_by_kind[defaults.kind](parser, criterion);
        g_ptr_array_add(defaults.kind == LR_CRITERION_TARGET ? criteria->targets : criteria->gates,
                        criterion);
    }
}

static guint get_count(json_t *object, const char *key)
{
    double count = get_number(object, key, 0);
    return (guint)CLAMP(count, 0, G_MAXINT);
}

LrAlgorithm lr_algorithm_from_string(const char *name)
{
    static const struct {
        const char *name;
        LrAlgorithm algorithm;
    } algorithms[] = {
        {"ring", LR_ALGORITHM_RING},           {"tree", LR_ALGORITHM_TREE},
        {"nvls", LR_ALGORITHM_NVLS},           {"nvlstree", LR_ALGORITHM_NVLS},
        {"nvls_tree", LR_ALGORITHM_NVLS},      {"sharp", LR_ALGORITHM_SHARP},
        {"collnetdirect", LR_ALGORITHM_SHARP}, {"collnet_direct", LR_ALGORITHM_SHARP},
        {"collnetchain", LR_ALGORITHM_SHARP},  {"collnet_chain", LR_ALGORITHM_SHARP},
    };
    for (guint i = 0; name && i < G_N_ELEMENTS(algorithms); i++)
        if (g_ascii_strcasecmp(name, algorithms[i].name) == 0)
            return algorithms[i].algorithm;
    return LR_ALGORITHM_UNKNOWN;
}

static void parse_hardware(Parser *parser, json_t *configured, json_t *derived)
{
    g_autoptr(json_t) object = json_object();
    json_object_update(object, derived);
    json_object_update(object, configured);
    LrHardware *hardware = &parser->criteria->hardware;
    *hardware = (LrHardware){
        .is_configured = json_object_size(configured) > 0,
        .is_known = json_object_size(object) > 0,
        .gpu = lr_gpu_spec_find(json_string_value(json_object_get(object, "gpu"))),
        .gpus_per_node = get_count(object, "gpus_per_node"),
        .domain_gpus = get_count(object, "domain_gpus"),
        .nic_count = get_count(object, "nics"),
        .gpu_rate_gbs = get_number(object, "gpu_gbs", 0),
        .nic_rate_gbs = get_number(object, "nic_gbps", 0) / 8,
        .gpu_pcie_rate_gbs = get_number(object, "gpu_pcie_gbs", 0),
        .host_rate_gbs = get_number(object, "host_gbs", 0),
        .latency_us = get_number(object, "latency_us", 0),
        .has_rdma = !json_is_false(json_object_get(object, "rdma")),
        .algorithm =
            lr_algorithm_from_string(json_string_value(json_object_get(object, "algorithm"))),
    };

    const char *gpu = json_string_value(json_object_get(configured, "gpu"));
    if (gpu && !hardware->gpu && !(hardware->gpu_rate_gbs > 0)) {
        g_autofree char *names = lr_gpu_spec_format_names();
        g_strlcpy(parser->pointer, "/hardware", sizeof parser->pointer);
        report_error(parser, "gpu", "unknown GPU \"%s\": use one of %s, or set gpu_gbs", gpu,
                     names);
    }
}

static void parse_gates(Parser *parser, json_t *gates)
{
    LrCriteria *criteria = parser->criteria;
    g_strlcpy(parser->pointer, "/gates", sizeof parser->pointer);
    criteria->min_attainment = parse_fraction_member(parser, gates, "min_attainment", 0.8, 5);
    criteria->has_min_attainment = json_object_get(gates, "min_attainment") != nullptr;
    criteria->tolerance = parse_fraction_member(parser, gates, "tolerance", 0.05, 1);
    criteria->collapse_fraction = parse_fraction_member(parser, gates, "collapse", NAN, 1);
    json_t *large = json_object_get(gates, "large_message");
    criteria->large_message_bytes = large ? parse_size(parser, large, "large_message") : LR_NO_SIZE;
    parse_list(parser, "gates", "limits", (LrCriterion){.kind = LR_CRITERION_LIMIT});
    parse_list(parser, "gates", "dips", (LrCriterion){.kind = LR_CRITERION_DIP});
}

static void criterion_free(gpointer data)
{
    LrCriterion *criterion = data;
    g_clear_pointer(&criterion->sizes, g_array_unref);
    g_free(criterion);
}

LrCriteria *lr_criteria_parse(json_t *json, json_t *derived_hardware, LrCriteriaErrorFunc on_error,
                              gpointer data)
{
    LrCriteria *criteria = g_new0(LrCriteria, 1);
    criteria->json = json_incref(json);
    criteria->targets = g_ptr_array_new_with_free_func(criterion_free);
    criteria->gates = g_ptr_array_new_with_free_func(criterion_free);
    criteria->flat_target_gbs = get_number(json_object_get(json, "sol"), LR_SOL_FLAT, NAN);
    Parser parser = {criteria, on_error, data, ""};
    for (LrMetric metric = 0; metric < LR_METRIC_COUNT; metric++)
        parse_list(&parser, "sol", lr_metrics[metric].name, (LrCriterion){.metric = metric});
    parse_hardware(&parser, json_object_get(json, "hardware"), derived_hardware);
    parse_gates(&parser, json_object_get(json, "gates"));
    return criteria;
}

void lr_criteria_free(LrCriteria *criteria)
{
    g_ptr_array_unref(criteria->targets);
    g_ptr_array_unref(criteria->gates);
    g_free(criteria->error_message);
    json_decref(criteria->json);
    g_free(criteria);
}

bool lr_criterion_matches_series(const LrCriterion *criterion, const LrSeries *series)
{
    return criterion->metric == series->metric &&
           lr_selector_matches_dims(&criterion->selector, series->dims);
}

char *lr_criterion_format(const LrCriterion *criterion)
{
    static const char *const kinds[] = {"target", "limit", "limit", "dip check"};
    GString *text = g_string_new(criterion->kind == LR_CRITERION_AVERAGE ? "average " : "");
    g_string_append_printf(text, "%s %s", lr_metrics[criterion->metric].name,
                           kinds[criterion->kind]);
    const char *separator = " for ", *key;
    json_t *value;
    json_object_foreach (json_object_get(criterion->source, "match"), key, value) {
        g_string_append_printf(text, "%s%s=", separator, key);
        if (json_is_string(value))
            g_string_append(text, json_string_value(value));
        else
            g_string_append_printf(text, "%.0f", json_number_value(value));
        separator = ", ";
    }
    return g_string_free(text, false);
}

// Targets are listed metric by metric, and `first` is where the list of `index` starts.
static void check_ambiguity(const GPtrArray *targets, guint first, guint index,
                            LrCriteriaErrorFunc on_error, gpointer data)
{
    const LrCriterion *target = targets->pdata[index];
    for (guint i = first; i < index; i++) {
        const LrCriterion *earlier = targets->pdata[i];
        if (earlier->selector.key_count != target->selector.key_count ||
            !lr_selector_overlaps(&earlier->selector, &target->selector))
            continue;
        g_autofree char *pointer =
            g_strdup_printf("/sol/%s/%u", lr_metrics[target->metric].name, index - first);
        g_autofree char *first_text = lr_criterion_format(earlier),
                        *second_text = lr_criterion_format(target);
        g_autofree char *message =
            g_strdup_printf("ambiguous targets: the %s and the %s have equally many keys and can "
                            "match the same measurement",
                            first_text, second_text);
        on_error(pointer, message, data);
        return;
    }
}

void lr_criteria_check(json_t *level, LrCriteriaErrorFunc on_error, gpointer data)
{
    g_autoptr(LrCriteria) criteria = lr_criteria_parse(level, nullptr, on_error, data);
    // A key that could not be parsed would make valid targets look ambiguous.
    if (criteria->error_message)
        return;
    const GPtrArray *targets = criteria->targets;
    for (guint i = 0, first = 0; i < targets->len; i++) {
        if (((LrCriterion *)targets->pdata[i])->metric !=
            ((LrCriterion *)targets->pdata[first])->metric)
            first = i;
        check_ambiguity(targets, first, i, on_error, data);
    }
}
