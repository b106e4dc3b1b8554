#include "parse/keywords.h"

#include "model/log/signature.h"
#include "parse/benchmark_parser.h"

static void add_patterns(LrLiteralIndex *index, const LrLogPattern *patterns)
{
    for (; patterns && patterns->text; patterns++)
        lr_literal_index_add(index, patterns->text);
}

static void build_index(LrLiteralIndex *index)
{
    lr_literal_index_add(index, "NCCL "); // a debug line
    lr_literal_index_add(index, "Rank ");
    add_patterns(index, lr_launcher_patterns);
    for (const LrLogSignature *signature = lr_log_signatures; signature->code; signature++)
        lr_literal_index_add(index, signature->literal);
    for (const LrBenchmarkParser *const *parser = lr_benchmark_parsers; *parser; parser++) {
        add_patterns(index, (*parser)->patterns);
        for (const char *const *keyword = (*parser)->keywords; *keyword; keyword++)
            lr_literal_index_add(index, *keyword);
    }
}

const LrLiteralIndex *lr_keywords_get_index()
{
    static LrLiteralIndex index;
    static gsize is_built;
    if (g_once_init_enter(&is_built)) {
        build_index(&index);
        g_once_init_leave(&is_built, true);
    }
    return &index;
}
