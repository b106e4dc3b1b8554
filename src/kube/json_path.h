// Dotted-path access to Kubernetes API objects, and merging of pod templates.
#pragma once

#include "util/base.h"

// The prefix of labels, annotations and taints whose names are not configurable.
#define LR_KUBE_DOMAIN "linerate.io/"

// The value at a path such as "status.phase"; null when there is none.
json_t *lr_json_path_get(json_t *object, const char *path);
// Returns the string at `path`, or "" if there is none.
const char *lr_json_path_get_string(json_t *object, const char *path);
// Returns the string under `key`, which may contain dots, in the object at `path`; or null.
const char *lr_json_path_find_entry(json_t *object, const char *path, const char *key);
// The first element of an array whose text at `path` is `value`; or null.
json_t *lr_json_path_find_element(json_t *array, const char *path, const char *value);
// The condition of that type in the object's status, if it has that status; else null.
json_t *lr_kube_find_condition(json_t *object, const char *type, const char *status);

// Merges a copy of `overlay` into `base`: maps by key, lists of named items by name, and other
// lists one after the other. A null, as from an empty key in YAML, changes nothing.
void lr_kube_merge(json_t *base, json_t *overlay);

// Now, in RFC 3339 with microseconds, which every time field of the API accepts.
json_t *lr_kube_build_timestamp();
// Whole seconds since a time in RFC 3339, or in local time without a zone; NAN if it is unreadable.
double lr_kube_compute_age_seconds(const char *timestamp);
