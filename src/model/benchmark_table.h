// One row per benchmark: its parsers, then the fields of its LrBenchmark. PARSER(x) refers to
// `lr_parser_x` in parse/benchmarks/x.c. model/benchmark.c and parse/benchmark_parser.c each
// include this file with their own definitions of the two macros. Parsers are tried in this order.

// clang-format off
BENCHMARK(PARSER(nccl) PARSER(nccl_json), .name = LR_TOOL_NCCL,
          .has_collective_binaries = true, .is_collective = true, .uses_gpus = true)
// rccl-tests and the probe print the text format of nccl-tests.
BENCHMARK(PARSER(rccl_records), .name = LR_TOOL_RCCL,
          .has_collective_binaries = true, .is_collective = true, .uses_gpus = true)
BENCHMARK(PARSER(probe_pairs), .name = LR_TOOL_PROBE, .binary_patterns = {"linerate-probe"},
          .is_collective = true, .measures_mpi = true)
BENCHMARK(PARSER(osu), .name = LR_TOOL_OSU, .binary_patterns = {"osu_*"}, .measures_mpi = true)
// A single nixlbench process measures its storage.
BENCHMARK(PARSER(nixl), .name = LR_TOOL_NIXL, .binary_patterns = {"nixlbench"},
          .allows_single_rank = true)
BENCHMARK(PARSER(ucc), .name = LR_TOOL_UCC, .binary_patterns = {"ucc_perftest"},
          .is_collective = true)
BENCHMARK(PARSER(ucx), .name = LR_TOOL_UCX, .binary_patterns = {"ucx_perftest"})
BENCHMARK(PARSER(perftest), .name = LR_TOOL_PERFTEST, .binary_patterns = {"ib_*_bw", "ib_*_lat"},
          .always_uses_nic = true, .large_message_bytes = 64 << 10)
BENCHMARK(PARSER(nvbandwidth) PARSER(nvbandwidth_json), .name = LR_TOOL_NVBANDWIDTH,
          .binary_patterns = {"nvbandwidth"}, .uses_gpus = true, .allows_single_rank = true)
// These three have modes that print no result that linerate reads, so none is required of them.
BENCHMARK(PARSER(transferbench), .name = LR_TOOL_TRANSFERBENCH, .uses_gpus = true, .allows_single_rank = true)
BENCHMARK(PARSER(rvs), .name = LR_TOOL_RVS, .uses_gpus = true, .allows_single_rank = true)
BENCHMARK(PARSER(dcgm), .name = LR_TOOL_DCGM, .uses_gpus = true, .allows_single_rank = true)
// clang-format on
