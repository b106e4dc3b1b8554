#include "nic.h"

#include "numbers.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int LINE_BYTES = 4096;
// InfiniBand's port_rcv_data counts 32-bit words.
constexpr int BYTES_PER_WORD = 4;

static bool is_rdma_port(const char *name)
{
    return strchr(name, ':');
}

// Reads the first line of `file`, which is relative to the directory of the port or interface.
static bool read_attribute(const char *name, const char *file, char line[LINE_BYTES])
{
    char path[PATH_MAX];
    const char *colon = strchr(name, ':');
    if (colon)
        snprintf(path, sizeof path, "/sys/class/infiniband/%.*s/ports/%s/%s", (int)(colon - name),
                 name, colon + 1, file);
    else
        snprintf(path, sizeof path, "/sys/class/net/%s/%s", name, file);
    FILE *stream = fopen(path, "r");
    if (!stream)
        return false;
    bool has_line = fgets(line, LINE_BYTES, stream);
    fclose(stream);
    return has_line;
}

static bool is_link_up(const char *name)
{
    char line[LINE_BYTES];
    if (is_rdma_port(name))
        return read_attribute(name, "state", line) && strstr(line, "ACTIVE");
    return read_attribute(name, "carrier", line) && line[0] == '1';
}

// Buffers on another NUMA node can halve a NIC's bandwidth. The kernel intersects the set with the
// job's cpuset, and rejects an empty result, which leaves the affinity unchanged.
static void bind_to_local_cpus(const char *name)
{
    char line[LINE_BYTES];
    const char *file = is_rdma_port(name) ? "../../device/local_cpulist" : "device/local_cpulist";
    if (!read_attribute(name, file, line))
        return;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    int first, last;
    for (const char *cursor = line; parse_range(&cursor, &first, &last);)
        for (int cpu = first; cpu <= last; cpu++)
            CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void select_rdma_port(const char *name)
{
    char device[NAME_MAX];
    snprintf(device, sizeof device, "%.*s", (int)strcspn(name, ":"), name);
    setenv("FI_EFA_IFACE", device, true);
    setenv("FI_VERBS_DEVICE_NAME", device, true);
    setenv("OMPI_MCA_btl_openib_if_include", name, true);
    unsetenv("OMPI_MCA_btl_openib_if_exclude");
}

static void select_interface(const char *name)
{
    setenv("FI_TCP_IFACE", name, true);
    setenv("OMPI_MCA_btl_tcp_if_include", name, true);
    unsetenv("OMPI_MCA_btl_tcp_if_exclude");
}

bool nic_select(const char *name)
{
    if (!is_link_up(name))
        return false;
    bind_to_local_cpus(name);
    setenv("UCX_NET_DEVICES", name, true);
    if (is_rdma_port(name))
        select_rdma_port(name);
    else
        select_interface(name);
    return true;
}

long long nic_read_received_bytes(const char *name)
{
    char line[LINE_BYTES];
    if (read_attribute(name, "counters/port_rcv_data", line))
        return strtoll(line, nullptr, 10) * BYTES_PER_WORD;
    // The first is EFA's, the second an interface's.
    if (read_attribute(name, "hw_counters/rx_bytes", line) ||
        read_attribute(name, "statistics/rx_bytes", line))
        return strtoll(line, nullptr, 10);
    return NIC_COUNTER_UNREADABLE;
}
