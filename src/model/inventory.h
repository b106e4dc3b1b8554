// The hardware, versions and error counters of nodes, as the collector read them.
// Strings are interned. A null string is a value that the node does not have.
#pragma once

#include "model/fleet.h"
#include "model/inventory/counter.h"

// An integer reading is >= 0, or one of these. Zero is always a value that was read.
enum {
    LR_READING_ABSENT = -1,
    LR_READING_UNREADABLE = -2
};
// The string reading of a file that exists and cannot be read. Compare the pointer.
extern const char lr_unreadable[];

// One end of a PCIe link.
typedef struct {
    int generation, max_generation, width, max_width;
} LrPcieLink;

typedef struct LrPciDevice LrPciDevice;
struct LrPciDevice {
    const char *address;       // "0000:18:00.0"
    const LrPciDevice *parent; // the bridge above it; null at the root complex
    const char *root;          // "pci0000:15"
    const char *iommu;         // "identity", "DMA" or "DMA-FQ"
    int vendor_id, device_id, numa_node;
    LrPcieLink link;
    int parent_acs_control; // the ACS control register of the switch port above it
};

typedef struct {
    int index;              // nvidia-smi's; other GPUs follow in order of address
    const char *name;       // "GPU 3"
    const char *address;    // "0000:18:00.0"
    const LrPciDevice *pci; // null where sysfs does not show it
    int vendor_id, device_id;
    bool is_visible; // to its driver, so that its health could be read
    const char *model, *serial, *uuid, *vbios, *part_number;
    const char *ecc_mode, *mig_mode, *compute_partition, *memory_partition, *power_limit;
    const char *performance_state, *fabric_state, *fabric_status;
    LrPcieLink pcie;               // nvidia-smi's values, else those of `pci`
    int active_link_count;         // NVLink or xGMI
    int uncorrectable_error_count; // ECC, since the driver was loaded
    bool has_remap_failure, has_pending_remap, exceeds_sram_threshold, has_hardware_slowdown;
} LrInventoryGpu;

typedef enum {
    LR_PORT_AUXILIARY, // management or storage
    LR_PORT_COMPUTE,   // carries GPU traffic: a rail
    LR_PORT_VIRTUAL,   // an SR-IOV virtual function or a software device, beside physical ports
} LrPortRole;

typedef struct {
    const char *device; // "mlx5_3"
    int number;         // from 1
    const char *name;   // `device`, with ":2" for a port other than the first
    const char *card;   // the PCI address without its function; else `device`
    const char *address;
    const LrPciDevice *pci; // or null
    const char *netdev, *link_layer, *chip, *board_id, *firmware, *guid;
    const char *state, *physical_state; // "ACTIVE", "LinkUp"
    bool is_active, is_virtual;
    double rate_gbit; // NAN if unknown or virtual
    int mtu;          // of its netdev
    LrPortRole role;
    const LrInventoryGpu *gpu; // the nearest GPU by PCIe path, for a compute port; or null
} LrInventoryPort;

typedef struct {
    const char *name, *state;
    const LrPciDevice *pci; // or null
    int mtu, speed_mbit;
} LrInventoryNetdev;

#define LR_INVENTORY_STAGE "inventory"
#define LR_TOOL_NVIDIA_SMI "nvidia-smi.xml"

// An NVIDIA driver error in the kernel log.
typedef struct {
    double seconds; // since boot; NAN if the log has no timestamps
    int code;
    const char *address;
} LrXid;

typedef struct {
    const char *name;     // "nvidia-smi.xml"
    int status;           // the exit status
    const char *message;  // its first error message
    bool has_lost_device; // nvidia-smi names a GPU that no longer responds
} LrToolResult;

// A version or setting that like nodes should share.
typedef struct {
    const char *name;      // "NIC firmware"
    const char *qualifier; // the board that the value applies to; or null
    const char *component; // null for the host
    const char *value;
} LrSetting;

// A finding about one node. A failure fails the node; an inconclusive one leaves it undecided.
typedef struct {
    LrComponentKind component_kind;
    const char *component; // "mlx5_3"; null for the node itself
    const char *stage;     // during which it occurred; null for the initial inventory
    LrFinding *finding;
} LrDefect;

typedef struct {
    char *name;       // "8 x NVIDIA H100 80GB HBM3, 8 x 400 Gb/s InfiniBand"
    GPtrArray *nodes; // LrNodeInventory
    GArray *settings; // LrSetting: the majority's values
    json_t *hardware; // the `hardware` criteria that the majority implies; or null
} LrHardwareClass;

typedef struct {
    const char *name;
    const LrFile *log;
    bool is_complete;      // else only `last_line` is known
    const char *last_line; // of an incomplete log; null if it is empty
    const char *hostname, *boot_id, *kernel, *product, *serial, *bios;
    const char *gpu_driver, *cuda_version, *nic_driver, *peer_memory;
    const char *memlock, *cpu_governor, *numa_balancing;
    bool is_virtual_machine;
    GPtrArray *pci_devices; // LrPciDevice, each after its parent
    GPtrArray *gpus;        // LrInventoryGpu, by index
    GPtrArray *ports;       // LrInventoryPort, in natural order
    GPtrArray *netdevs;     // LrInventoryNetdev
    GArray *counters;       // LrCounter
    GArray *xids;           // LrXid
    GArray *tools;          // LrToolResult

    // Results of the comparison with other nodes and with later snapshots.
    const LrHardwareClass *hardware_class; // null unless complete
    GArray *differences;                   // LrSetting: where it differs from its class
    GArray *deltas;                        // LrCounterDelta, without the zeros
    GArray *defects;                       // LrDefect
} LrNodeInventory;

// One collection from all nodes.
typedef struct {
    const char *stage; // which ran before it; null if nothing was tested since the previous one
    GHashTable *logs;  // interned node name -> LrFile, borrowed
} LrSnapshot;

// The inventory of one run.
typedef struct {
    GPtrArray *snapshots;               // LrSnapshot, in order; the first gives `nodes`
    json_t *stated_hardware;            // or null
    GPtrArray *tests;                   // LrTest, borrowed: those of the run
    const LrValidationSpec *validation; // null under `run`

    GPtrArray *nodes; // LrNodeInventory, in natural order
    GHashTable *by_name;
    GPtrArray *classes;  // LrHardwareClass, largest first
    GPtrArray *findings; // LrFinding: about several nodes, such as drift
} LrInventory;

LrNodeInventory *lr_node_inventory_new(const char *name);
void lr_node_inventory_free(LrNodeInventory *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrNodeInventory, lr_node_inventory_free)

// The active compute ports of `node`, in natural order. The array borrows them.
GPtrArray *lr_node_inventory_list_rails(const LrNodeInventory *node);
LrInventoryGpu *lr_node_inventory_find_gpu(const LrNodeInventory *node, const char *address);
LrInventoryPort *lr_node_inventory_find_port(const LrNodeInventory *node, const char *name);
// Whether `node` has a defect of `severity` in its initial inventory.
bool lr_node_inventory_has_defect(const LrNodeInventory *node, LrSeverity severity);
// What the link of `device` can carry: the lesser of both ends' maxima. `device` has a parent.
LrPcieLink lr_pci_device_get_link(const LrPciDevice *device);
// In Gbit/s; NAN where the link is unknown. `device` may be null.
double lr_pci_device_compute_usable_rate(const LrNodeInventory *node, const LrPciDevice *device);
// `rate_gbit`, or the port's part of its card's PCIe link if that is lower by design.
double lr_port_compute_usable_rate(const LrNodeInventory *node, const LrInventoryPort *port);
const char *lr_port_role_get_name(LrPortRole role);

// The majority's value of `setting`, which is one of a node of `class`.
const char *lr_hardware_class_find_setting(const LrHardwareClass *class, const LrSetting *setting);

LrInventory *lr_inventory_new();
void lr_inventory_free(LrInventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrInventory, lr_inventory_free)

LrSnapshot *lr_inventory_add_snapshot(LrInventory *inventory, const char *stage);
LrHardwareClass *lr_inventory_add_class(LrInventory *inventory);
// Whether `inventory` belongs to a validation in which no test follows it.
bool lr_inventory_is_last_stage(const LrInventory *inventory);
// Null if `inventory` is null or has no complete output of that node.
LrNodeInventory *lr_inventory_find_node(const LrInventory *inventory, const char *name);

static inline bool lr_is_readable(const char *reading)
{
    return reading && reading != lr_unreadable;
}
