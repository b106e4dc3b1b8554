// What the parser extracts from NCCL's debug output.
#include "parse/parser.h"

#define HEADER "# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor)\n"
#define TABLE                                                                                      \
    "# size count type redop root time algbw busbw #wrong\n8 2 float sum -1 1 2 3 0\n"             \
    "# Avg bus bandwidth : 3\n"
#define A "node-a:7:9 [0] NCCL INFO "
#define B "[2026-01-02 03:04:05] node-b:7:9 [1] NCCL INFO "

static LrParsedLog *parse(const char *text)
{
    LrParser *parser = lr_parser_new(nullptr);
    // Enough lines to enable the fast path, which skips irrelevant ones.
    const char *noise = A "Channel 01/0 : 7[3] -> 0[0] via P2P/IPC\n";
    for (int i = 0; i < 100; i++)
        g_assert_true(lr_parser_feed(parser, noise, strlen(noise), nullptr));
    g_assert_true(lr_parser_feed(parser, text, strlen(text), nullptr));
    return lr_parser_finish(parser);
}

static const LrTable *get_table(const LrParsedLog *log, guint index)
{
    g_assert_cmpuint(log->tables->len, >, index);
    return log->tables->pdata[index];
}

static void assert_hcas(const LrTable *table, const char *host_name, const char *expected)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    LR_FOREACH_VALUE (LrNcclHca, hca, lr_nccl_info_find_host(table->nccl, host_name)->hcas)
        g_string_append_printf(text, "%s:%u/%s/%g ", hca->name, hca->port,
                               hca->link_layer == LR_LINK_LAYER_ROCE ? "RoCE" : "IB",
                               hca->rate_gbps);
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_hcas_and_addresses()
{
    g_autoptr(LrParsedLog) log = parse(
        HEADER A "Bootstrap : Using eth0:192.0.2.1<0>\n" A
                 "NET/IB: [0] mlx5_0:uverbs0:1/IB provider=Mlx5 speed=400000 context=0x5 ar=1\n" A
                 "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:2:0:3/RoCE [2]mlx5_0_dma:1/IB [RO]; OOB "
                 "ib0:192.0.2.2<0>\n" B "Bootstrap: Using eth0:fe80::1%eth0<0>\n" B
                 "NET/IB : Using [0]={mlx5_2:1/RoCE, mlx5_3:1/RoCE} ; OOB eth0:fe80::1%eth0<0>\n" B
                 "NET/OFI Selected Provider is efa (found 32 nics)\n" B "Using network IB\n" TABLE);
    const LrTable *table = get_table(log, 0);
    assert_hcas(table, "node-a", "mlx5_0:1/IB/400 mlx5_1:2/RoCE/0 ");
    assert_hcas(table, "node-b", "mlx5_2:1/RoCE/0 mlx5_3:1/RoCE/0 ");
    g_assert_cmpstr(table->transport, ==, "IB+RoCE");
    g_assert_cmpstr(lr_nccl_info_find_host_by_address(table->nccl, "192.0.2.1")->name, ==,
                    "node-a");
    g_assert_cmpstr(lr_nccl_info_find_host_by_address(table->nccl, "192.0.2.2")->name, ==,
                    "node-a");
    g_assert_cmpuint(lr_nccl_info_find_host_by_address(table->nccl, "fe80::1")->plugin_nic_count,
                     ==, 32);
}

static void test_transport()
{
    static const char *const cases[][2] = {
        {A "NET/IB : Using [0]mlx5_0:1/RoCE ; OOB eth0:192.0.2.1<0>\n" A "Using network IB\n",
         "RoCE"},
        {A "NET/IB : Using [0]mlx5_0:1/IB/SHARP ; OOB eth0:192.0.2.1<0>\n" A "Using network IB\n",
         "IB"},
        {A "Using network IB\n" B "Using network Socket\n" A "Using network IB\n", "Socket"},
        {A "Using network AWS Libfabric\n", "AWS Libfabric"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(HEADER, cases[i][0], TABLE, nullptr);
        g_autoptr(LrParsedLog) log = parse(text);
        g_assert_cmpstr(get_table(log, 0)->transport, ==, cases[i][1]);
    }
}

static void test_settings_before_banner()
{
    g_autoptr(LrParsedLog) log =
        parse(A "NCCL version 2.28.7+cuda13.0\n" A "cudaDriverVersion 13000\n" A
                "NCCL_ALGO set by environment to Ring\n" HEADER TABLE A
                "NCCL_MNNVL_ENABLE set by environment to 0.\n" HEADER TABLE);
    const LrTable *first = get_table(log, 0), *second = get_table(log, 1);
    g_assert_cmpstrv(first->versions, LR_STRV("nccl=2.28.7+cuda13.0", "cuda_driver=13000"));
    g_assert_cmpstr(lr_nccl_info_find_host(first->nccl, "node-a")->version, ==, "2.28.7+cuda13.0");
    g_assert_cmpstrv(first->nccl->variables, LR_STRV("NCCL_ALGO=Ring"));
    g_assert_cmpstrv(second->nccl->variables, LR_STRV("NCCL_MNNVL_ENABLE=0"));
}

static void test_nvlink_domains()
{
    g_autoptr(LrParsedLog) log = parse(
        HEADER A
        "MNNVL busId 0x901000 fabric UUID 7b4e.a3c1 cliqueId 0x7ffe state 3 healthMask 0xaa\n" B
        "MNNVL busId 0x901000 fabric UUID 0.0 cliqueId 0x0 state 3 healthMask 0x0\n" A
        "MNNVL 1 cliqueId 7ffe cliqueSize 72 cliqueRank 0\n" B
        "MNNVL 1 cliqueId 7ffe cliqueSize 68 cliqueRank 0 nvlDomainSize 68\n" A
        "comm 0x55 rank 0 nRanks 140 nNodes 2 localRanks 72 localRank 0 MNNVL 1\n" A
        "comm 0x56 rank 0 nRanks 4 nNodes 1 localRanks 4 localRank 0 MNNVL 0\n" TABLE);
    const LrNcclInfo *info = get_table(log, 0)->nccl;
    g_assert_cmpstr(lr_nccl_info_find_host(info, "node-a")->nvlink_domain, ==, "7b4e.a3c1/0x7ffe");
    g_assert_null(lr_nccl_info_find_host(info, "node-b")->nvlink_domain);
    g_assert_cmpint(info->mnnvl, ==, LR_MNNVL_ON);
    g_assert_cmpuint(info->clique_size, ==, 68);
    g_assert_cmpuint(info->domain_count, ==, 2);
}

static void test_algorithm_of_largest_size()
{
    static const char *const cases[][2] = {
        {A "AllReduce: 4096 Bytes -> Algo NVLS_TREE proto SIMPLE channel{Lo..Hi}={0..15}\n" A
           "AllReduce: 8 Bytes -> Algo TREE proto LL channel{Lo..Hi}={0..0}\n" TABLE,
         "nvls_tree"},
        {A "8 Bytes -> Algo 0 proto 0 time 6.6\n" A "4096 Bytes -> Algo 1 proto 2 time 9\n" TABLE,
         "ring"},
        {"# size count type redop root time algbw busbw #wrong impl algo proto\n"
         "16 4 float sum -1 1 2 3 0 GEN NVLS SIMPLE\n8 2 float sum -1 1 2 3 0 GEN TREE LL\n",
         "nvls"},
        {A "AllReduce: opCount 0 count 2\n" TABLE, nullptr},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(HEADER, cases[i][0], nullptr);
        g_autoptr(LrParsedLog) log = parse(text);
        g_assert_cmpstr(get_table(log, 0)->algorithm, ==, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/nccl_info/hcas_and_addresses", test_hcas_and_addresses);
    g_test_add_func("/nccl_info/transport", test_transport);
    g_test_add_func("/nccl_info/settings_before_banner", test_settings_before_banner);
    g_test_add_func("/nccl_info/nvlink_domains", test_nvlink_domains);
    g_test_add_func("/nccl_info/algorithm_of_largest_size", test_algorithm_of_largest_size);
    return g_test_run();
}
