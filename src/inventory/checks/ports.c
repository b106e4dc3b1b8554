// RDMA ports that are down, slow or missing. Cards are compared and not ports, since either port of
// a card may be the cabled one.
#include "inventory/checks/checks.h"
#include "inventory/port_roles.h"

#include <math.h>

// The properties in the tallies.
static const char ACTIVE_PORTS, RATE, CARD_COUNT;

typedef struct {
    const LrCheckContext *context;
    LrTally *peers;    // by card and by port, over the class
    GHashTable *cards; // card -> its first port on some node, for every physical card of the class
    GHashTable *highest_rates; // card -> its highest rate in the class, in Mb/s
} PortCheck;

static bool is_physical_card(const LrNodeInventory *node, guint index)
{
    const LrInventoryPort *port = node->ports->pdata[index];
    return port->role != LR_PORT_VIRTUAL && lr_port_is_first_on_card(node, index);
}

static guint count_cards(const LrNodeInventory *node)
{
    guint count = 0;
    for (guint i = 0; i < node->ports->len; i++)
        if (is_physical_card(node, i))
            count++;
    return count;
}

static guint count_active_ports(const LrNodeInventory *node, const LrInventoryPort *card)
{
    guint count = 0;
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->card == card->card && port->role == card->role && port->is_active)
            count++;
    return count;
}

static bool has_rate(const LrInventoryPort *port)
{
    return port->is_active && !isnan(port->rate_gbit);
}

// Rates are tallied in Mb/s, since the lowest is 2.5 Gb/s.
static gint64 get_rate_mbit(const LrInventoryPort *port)
{
    return llround(port->rate_gbit * 1000);
}

static gint64 get_highest_rate_mbit(const PortCheck *check, const char *card)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(check->highest_rates, card));
}

static void tally_node(const PortCheck *check, const LrNodeInventory *node)
{
    lr_tally_add(check->peers, (LrTallyKey){&CARD_COUNT, nullptr}, count_cards(node));
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        if (has_rate(port))
            lr_tally_add(check->peers, (LrTallyKey){&RATE, port->card}, get_rate_mbit(port));
        if (has_rate(port) && get_rate_mbit(port) > get_highest_rate_mbit(check, port->card))
            g_hash_table_insert(check->highest_rates, (gpointer)port->card,
                                GINT_TO_POINTER((int)get_rate_mbit(port)));
        if (!is_physical_card(node, port_index))
            continue;
        lr_tally_add(check->peers, (LrTallyKey){&ACTIVE_PORTS, port->card},
                     count_active_ports(node, port));
        g_hash_table_insert(check->cards, (gpointer)port->card, port);
    }
}

// The compute cards of one node, as each other's peers.
static LrTally *tally_siblings(const LrNodeInventory *node)
{
    LrTally *siblings = lr_tally_new();
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        if (port->role != LR_PORT_COMPUTE)
            continue;
        if (has_rate(port))
            lr_tally_add(siblings, (LrTallyKey){&RATE, nullptr}, get_rate_mbit(port));
        if (lr_port_is_first_on_card(node, port_index))
            lr_tally_add(siblings, (LrTallyKey){&ACTIVE_PORTS, nullptr},
                         count_active_ports(node, port));
    }
    return siblings;
}

static void add_port_defect(LrNodeInventory *node, const LrInventoryPort *port,
                            const LrFindingType *type, const LrValue *values)
{
    LrFinding *finding = lr_node_add_defect(node, LR_COMPONENT_NIC, port->name, type, values);
    if (port->role != LR_PORT_COMPUTE)
        finding->severity = LR_SEVERITY_WARNING;
}

static bool is_awaiting_subnet_manager(const LrInventoryPort *port)
{
    return g_strcmp0(port->state, "INIT") == 0 || g_strcmp0(port->state, "ARMED") == 0;
}

static void add_down_port(LrNodeInventory *node, const LrInventoryPort *port, const char *peers)
{
    add_port_defect(
        node, port,
        is_awaiting_subnet_manager(port) ? LR_FINDING(port_not_configured) : LR_FINDING(port_down),
        LR_VALUES(LR_TEXT("state", port->state ?: "absent"),
                  LR_TEXT("physical_state", port->physical_state), LR_TEXT("peers", peers)));
}

// Why a card's inactive port should be active: the peers on which it is, or "" for no particular
// ones. Null if the port counts as unused.
static const char *find_active_peers(const PortCheck *check, const LrNodeInventory *node,
                                     const LrInventoryPort *port, const LrTally *siblings)
{
    guint active_count = count_active_ports(node, port);
    LrMode peers = lr_tally_get_mode(check->peers, (LrTallyKey){&ACTIVE_PORTS, port->card});
    if (port->role != LR_PORT_COMPUTE)
        return active_count < peers.value ? "like nodes" : nullptr;

    json_int_t stated =
        json_integer_value(json_object_get(check->context->stated_hardware, "nics"));
    g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
    if (active_count < peers.value && !(stated && rails->len >= stated))
        return "like nodes";
    LrMode cards = lr_tally_get_mode(siblings, (LrTallyKey){&ACTIVE_PORTS, nullptr});
    if (stated)
        return rails->len < stated && active_count < MAX(cards.value, 1) ? "" : nullptr;
    if (is_awaiting_subnet_manager(port) && !rails->len)
        return "";
    if (peers.total > 1)
        return nullptr;
    if (active_count < cards.value)
        return "the node's other cards";
    // One card without a link may be a spare. Most of a node's cards are not.
    return !active_count && cards.count > 1 ? "" : nullptr;
}

static void check_state(const PortCheck *check, LrNodeInventory *node, const LrInventoryPort *port,
                        const LrTally *siblings)
{
    const char *peers = find_active_peers(check, node, port, siblings);
    if (peers)
        add_down_port(node, port, *peers ? peers : nullptr);
    else if (port->role == LR_PORT_COMPUTE && !count_active_ports(node, port))
        lr_shared_findings_add(check->context->shared, node, LR_FINDING(ports_unused),
                               LR_VALUES(LR_TEXT("device", port->name)));
}

// A rail that is below the node's other rails, as on most like nodes. That is taken for their
// design, unless one of them has the full rate in that slot and `nic_gbps` does not say which is
// intended.
static void add_shared_low_rate(const PortCheck *check, LrNodeInventory *node,
                                const LrInventoryPort *port, gint64 expected_mbit)
{
    const LrValue *values =
        LR_VALUES(LR_TEXT("port", port->name), LR_NUMBER("measured", port->rate_gbit, "Gb/s"),
                  LR_NUMBER("expected", (double)expected_mbit / 1000, "Gb/s"));
    if (get_highest_rate_mbit(check, port->card) >= expected_mbit &&
        !json_object_get(check->context->stated_hardware, "nic_gbps"))
        add_port_defect(node, port, LR_FINDING(port_rate_inconsistent), values);
    else
        lr_shared_findings_add(check->context->shared, node, LR_FINDING(port_rate_below_rails),
                               values);
}

static void check_rate(const PortCheck *check, LrNodeInventory *node, const LrInventoryPort *port,
                       const LrTally *siblings)
{
    LrMode mode = lr_tally_get_mode(check->peers, (LrTallyKey){&RATE, port->card});
    // As for PCIe links, the same rate in the same slot of three nodes is taken for their design.
    gint64 rail_rate_mbit = port->role == LR_PORT_COMPUTE
                                ? lr_tally_get_mode(siblings, (LrTallyKey){&RATE, nullptr}).value
                                : 0;
    if (mode.count < 3)
        mode.value = MAX(mode.value, rail_rate_mbit);
    if (get_rate_mbit(port) < mode.value)
        add_port_defect(node, port, LR_FINDING(port_rate_low),
                        LR_VALUES(LR_NUMBER("measured", port->rate_gbit, "Gb/s"),
                                  LR_NUMBER("expected", (double)mode.value / 1000, "Gb/s")));
    else if (get_rate_mbit(port) < rail_rate_mbit)
        add_shared_low_rate(check, node, port, rail_rate_mbit);
}

// Ports that are down on most like nodes count as unused, but not all ports of several cards.
static void check_any_rail(const PortCheck *check, LrNodeInventory *node, const LrTally *siblings)
{
    guint card_count = lr_tally_get_mode(siblings, (LrTallyKey){&ACTIVE_PORTS, nullptr}).total;
    g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
    if (card_count > 1 && !rails->len &&
        !json_is_false(json_object_get(check->context->stated_hardware, "rdma")) &&
        !lr_node_inventory_has_defect(node, LR_SEVERITY_FAILURE))
        lr_node_add_defect(node, LR_COMPONENT_NODE, nullptr, LR_FINDING(no_active_rail),
                           LR_VALUES(LR_INTEGER("count", card_count)));
}

static int compare_ports_by_name(gconstpointer a, gconstpointer b)
{
    return strverscmp(((const LrInventoryPort *)a)->name, ((const LrInventoryPort *)b)->name);
}

static bool has_card(const LrNodeInventory *node, const char *card)
{
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->card == card)
            return true;
    return false;
}

static void check_missing_cards(const PortCheck *check, LrNodeInventory *node)
{
    // With as many cards as its peers, it only has them in other slots.
    if (count_cards(node) >=
        lr_tally_get_mode(check->peers, (LrTallyKey){&CARD_COUNT, nullptr}).value)
        return;
    g_autoptr(GList) cards =
        g_list_sort(g_hash_table_get_values(check->cards), compare_ports_by_name);
    for (const GList *item = cards; item; item = item->next) {
        LrInventoryPort card = *(const LrInventoryPort *)item->data;
        LrMode peers = lr_tally_get_mode(check->peers, (LrTallyKey){&ACTIVE_PORTS, card.card});
        if (has_card(node, card.card) || 2 * peers.total < check->context->class->nodes->len)
            continue;
        // The driver numbers the remaining cards anew, so the name may now be another card's.
        if (lr_node_inventory_find_port(node, card.name))
            card.name = card.address;
        if (!peers.value)
            card.role = LR_PORT_AUXILIARY;
        add_port_defect(
            node, &card, LR_FINDING(nic_missing),
            LR_VALUES(LR_TEXT("peers", "like nodes"), LR_TEXT("address", card.address)));
    }
}

void lr_check_ports(const LrCheckContext *context)
{
    g_autoptr(LrTally) peers = lr_tally_new();
    g_autoptr(GHashTable) cards = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) highest_rates = g_hash_table_new(nullptr, nullptr);
    const PortCheck check = {context, peers, cards, highest_rates};
    LR_FOREACH (LrNodeInventory, node, context->class->nodes)
        tally_node(&check, node);
    LR_FOREACH (LrNodeInventory, node, context->class->nodes) {
        g_autoptr(LrTally) siblings = tally_siblings(node);
        check_missing_cards(&check, node);
        LR_FOREACH (LrInventoryPort, port, node->ports) {
            if (port->role == LR_PORT_VIRTUAL)
                continue;
            if (!port->is_active)
                check_state(&check, node, port, siblings);
            else if (has_rate(port))
                check_rate(&check, node, port, siblings);
        }
        check_any_rail(&check, node, siblings);
    }
}
