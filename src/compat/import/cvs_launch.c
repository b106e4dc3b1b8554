#include "compat/import/cvs_launch.h"

#include "compat/import/cvs_gates.h"
#include "util/json_access.h"

typedef struct {
    const char *key;
    const char *target;
    const char *default_value;
} Mapping;

static const Mapping benchmark_flags[] = {
    {"step_function", "-f", "2"},         {"warmup_iterations", "-w", "10"},
    {"no_of_iterations", "-n", "20"},     {"no_of_cycles", "-N", "1"},
    {"check_iteration_count", "-c", "1"}, {"rccl_timeout", "-T", nullptr},
};

// Only the flat layout has these keys.
static const Mapping rccl_variables[] = {
    {"debug_level", "NCCL_DEBUG", nullptr},
    {"ib_hca_list", "NCCL_IB_HCA", nullptr},
    {"gid_index", "NCCL_IB_GID_INDEX", nullptr},
    {"nccl_socket_ifname", "NCCL_SOCKET_IFNAME", nullptr},
    {"nccl_ib_timeout", "NCCL_IB_TIMEOUT", nullptr},
    {"nccl_ib_sl", "NCCL_IB_SL", nullptr},
    {"nccl_ib_tc", "NCCL_IB_TC", nullptr},
    {"nccl_ib_split_data_on_qps", "NCCL_IB_SPLIT_DATA_ON_QPS", nullptr},
    {"nccl_cumem_enable", "NCCL_CUMEM_ENABLE", nullptr},
    {"nccl_net_plugin", "NCCL_NET_PLUGIN", nullptr},
    {"ib_rx_queue_len", "IB_RX_QUEUE_LEN", nullptr},
    {"hcoll_enable_mcast_all", "HCOLL_ENABLE_MCAST_ALL", nullptr},
};

// A null `value` sets nothing.
static void set_string(json_t *object, const char *key, const char *value)
{
    json_object_set_new(object, key, json_string(value));
}

static void import_paths(LrCvsSettings *settings, json_t *config, json_t *variables)
{
    const char *mpi_directory = lr_cvs_consume_string(settings, "mpi_dir", nullptr);
    g_autoptr(GString) mpi =
        g_string_new(lr_cvs_consume_string(settings, "mpi_path_var", mpi_directory));
    while (g_str_has_suffix(mpi->str, "/"))
        g_string_truncate(mpi, mpi->len - 1);
    if (g_str_has_suffix(mpi->str, "/bin"))
        g_string_truncate(mpi, mpi->len - strlen("/bin"));
    const char *rocm = lr_cvs_consume_string(settings, "rocm_path_var", nullptr);
    const char *rccl = lr_cvs_consume_string(settings, "rccl_path_var", nullptr);
    json_object_set_new(
        config, "paths",
        json_pack("{ss* ss*}", "mpi_path", mpi->len ? mpi->str : nullptr, "rocm_path", rocm));
    if (!rccl)
        return;
    g_autoptr(GString) library_path = g_string_new(rccl);
    if (mpi->len)
        g_string_append_printf(library_path, ":%s/lib", mpi->str);
    if (rocm)
        g_string_append_printf(library_path, ":%s/lib", rocm);
    set_string(variables, "LD_LIBRARY_PATH", library_path->str);
}

static json_t *build_benchmark_args(LrCvsSettings *settings, bool is_flat_layout)
{
    const char *min_size = lr_cvs_consume_string(settings, "start_msg_size", "1024");
    const char *max_size =
        lr_cvs_consume_string(settings, "end_msg_size", is_flat_layout ? "16g" : "8g");
    json_t *args = json_pack("[ssss]", "-b", min_size, "-e", max_size);
    for (guint i = 0; i < G_N_ELEMENTS(benchmark_flags); i++) {
        const Mapping *flag = &benchmark_flags[i];
        const char *value = lr_cvs_consume_string(settings, flag->key, flag->default_value);
        if (value) {
            json_array_append_new(args, json_string(flag->target));
            json_array_append_new(args, json_string(value));
        }
    }
    return args;
}

json_t *lr_cvs_build_base_configuration(LrCvsSettings *settings, json_t *config,
                                        bool is_flat_layout)
{
    json_t *variables = json_object();
    import_paths(settings, config, variables);
    for (guint i = 0; i < G_N_ELEMENTS(rccl_variables); i++)
        set_string(variables, rccl_variables[i].target,
                   lr_cvs_consume_string(settings, rccl_variables[i].key, nullptr));
    if (json_object_get(variables, "NCCL_IB_HCA"))
        set_string(variables, "NCCL_IB_PCI_RELAXED_ORDERING", "1");

    const char *binary_directory =
        lr_cvs_consume_string(settings, "rccl_tests_dir", "/usr/local/rccl-tests/build");
    int timeout_seconds = lr_cvs_consume_count(settings, "cvs_exec_timeout", 2400);
    bool prints_algorithm = lr_cvs_consume_boolean(settings, "output_algo_proto_channels", false);
    return json_pack("{ss sb si so so ss*}", "test_binary_dir", binary_directory, "is_gtest", false,
                     "timeout", timeout_seconds, "args",
                     build_benchmark_args(settings, is_flat_layout), "env_variables", variables,
                     "command_args", prints_algorithm ? "-A 1" : nullptr);
}

// For `ucx` and `auto`, CVS uses UCX if Open MPI has it and ob1 otherwise. `auto` also avoids UCX
// on AINICs, where it aborts every rank. Any other value means ob1.
static void import_pml(LrCvsSettings *settings, json_t *mpi_args, json_t *variables)
{
    const char *pml = lr_cvs_consume_string(settings, "mpi_pml", "auto");
    const char *transports = lr_cvs_consume_string(settings, "ucx_tls", "rc,self,sm,tcp");
    const char *devices = lr_cvs_consume_string(settings, "net_dev_list", nullptr);
    bool is_ainic = lr_cvs_is_ainic(lr_json_get_string(settings->unused, "nic_model") ?: "");
    bool prefers_ucx =
        g_ascii_strcasecmp(pml, "ucx") == 0 || (g_ascii_strcasecmp(pml, "auto") == 0 && !is_ainic);
    if (!prefers_ucx) {
        json_array_append_new(mpi_args, json_string("--mca pml ob1"));
        return;
    }
    // Naming ucx would abort an Open MPI that lacks it. By default, UCX outranks ob1 only on mlx*.
    json_array_append_new(mpi_args, json_string("--mca pml ^cm"));
    json_array_append_new(mpi_args, json_string("--mca pml_ucx_devices any"));
    json_array_append_new(mpi_args, json_string("--mca pml_ucx_tls any"));
    set_string(variables, "UCX_UNIFIED_MODE", "y");
    set_string(variables, "UCX_TLS", transports);
    set_string(variables, "UCX_NET_DEVICES", devices);
}

json_t *lr_cvs_build_mpi_args(LrCvsSettings *settings, json_t *variables)
{
    json_t *mpi_args = json_pack("[ss]", "--bind-to numa", "--mca btl ^vader,openib");
    const char *flat_interface = lr_cvs_consume_string(settings, "oob_port", nullptr);
    const char *interface = lr_cvs_consume_string(settings, "mpi_oob_port", flat_interface);
    if (interface) {
        json_array_append_new(mpi_args, json_sprintf("--mca btl_tcp_if_include %s", interface));
        json_array_append_new(mpi_args, json_sprintf("--mca oob_tcp_if_include %s", interface));
    }
    import_pml(settings, mpi_args, variables);
    g_autoptr(json_t) extra_args = lr_cvs_consume_list(settings, "mpi_extra_args");
    LR_FOREACH_ITEM (argument, extra_args)
        if (!lr_importer_omit_secret(settings->importer, "mpi_extra_args",
                                     json_string_value(argument)))
            json_array_append(mpi_args, argument);
    return mpi_args;
}
