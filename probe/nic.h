// One rank's NIC: an RDMA port ("mlx5_0:1") or a network interface ("eth0"), as sysfs shows it.
#pragma once

constexpr long long NIC_COUNTER_UNREADABLE = -1;

// Restricts MPI to the NIC, and the process to the CPUs of its NUMA node. Call before MPI_Init().
// Returns false if the NIC does not exist or its link is down.
bool nic_select(const char *name);
// The NIC's counter of received bytes, or NIC_COUNTER_UNREADABLE.
long long nic_read_received_bytes(const char *name);
