// cluster.json: hosts, variables and the container image. Credentials are never copied.
#include "compat/import/cvs.h"
#include "compat/import/cvs_settings.h"
#include "util/json_access.h"

bool lr_cvs_is_cluster(json_t *document)
{
    return json_is_object(json_object_get(document, "node_dict"));
}

static bool is_address(const char *text)
{
    return text && *text && !strpbrk(text, "{<") && g_ascii_strcasecmp(text, "NA") != 0;
}

static json_t *import_hosts(LrCvsSettings *settings)
{
    g_autoptr(json_t) hosts = json_array();
    json_t *nodes = lr_cvs_consume_key(settings, "node_dict"), *node;
    const char *name;
    json_object_foreach (nodes, name, node) {
        const char *vpc_address = lr_json_get_string(node, "vpc_ip");
        const char *address = is_address(vpc_address) ? vpc_address : name;
        if (is_address(address))
            json_array_append_new(hosts, json_string(address));
        else
            lr_importer_add_note(settings->importer,
                                 "omitted the placeholder host %s: replace it, or pass --hosts",
                                 name);
        json_object_update(settings->unused, node);
    }
    json_object_del(settings->unused, "vpc_ip");
    return json_array_size(hosts) ? g_steal_pointer(&hosts) : nullptr;
}

static json_t *import_variables(LrCvsSettings *settings)
{
    g_autoptr(json_t) variables = json_object();
    json_t *declared = lr_cvs_consume_key(settings, "env_vars"), *value;
    const char *name;
    json_object_foreach (declared, name, value)
        lr_importer_set_variable(settings->importer, variables, name,
                                 lr_cvs_parse_string(settings, name, value) ?: "");
    return json_object_size(variables) ? g_steal_pointer(&variables) : nullptr;
}

static const char *import_container_image(LrCvsSettings *settings)
{
    if (!g_str_equal(lr_cvs_consume_string(settings, "orchestrator", ""), "container"))
        return nullptr;
    json_t *container = lr_cvs_consume_key(settings, "container");
    lr_importer_add_note(settings->importer,
                         "omitted the container settings other than image: ranks run under "
                         "Apptainer, and mpirun runs on the host");
    return lr_cvs_parse_string(settings, "image", json_object_get(container, "image"));
}

void lr_cvs_import_cluster(LrImporter *importer, json_t *document)
{
    g_autoptr(json_t) unused = json_copy(document);
    LrCvsSettings settings = {importer, unused};
    json_t *hosts = import_hosts(&settings);
    json_t *variables = import_variables(&settings);
    g_autoptr(json_t) config =
        json_pack("{s{ss so*} so* ss*}", "launcher", "name", "mpirun", "hosts", hosts,
                  "env_variables", variables, "container", import_container_image(&settings));
    lr_cvs_report_unused_keys(&settings);
    lr_importer_merge_config(importer, config);
}
