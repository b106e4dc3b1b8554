// Kubernetes API client. Requests are retried on throttling and during outages.
#pragma once

#include "kube/settings.h"

// An error's code is the HTTP status, or 0 if there was no response.
#define LR_KUBE_ERROR (lr_kube_error_quark())
GQuark lr_kube_error_quark();

// Dynamic Resource Allocation, as of Kubernetes 1.34.
#define LR_KUBE_DRA_VERSION "resource.k8s.io/v1"

enum {
    LR_KUBE_UNAUTHORIZED = 401,
    LR_KUBE_FORBIDDEN = 403,
    LR_KUBE_NOT_FOUND = 404,
    LR_KUBE_CONFLICT = 409,
    LR_KUBE_GONE = 410,
    LR_KUBE_THROTTLED = 429,
};

static inline bool lr_kube_error_has_status(const GError *error, int status)
{
    return g_error_matches(error, LR_KUBE_ERROR, status);
}

// Whether the server lacks the resource, or the account may not access it.
static inline bool lr_kube_error_is_inaccessible(const GError *error)
{
    return lr_kube_error_has_status(error, LR_KUBE_NOT_FOUND) ||
           lr_kube_error_has_status(error, LR_KUBE_FORBIDDEN);
}

typedef struct LrKube LrKube;

LrKube *lr_kube_open(const LrKubeSettings *settings, GError **error);
// Every request must have completed or been cancelled.
void lr_kube_close(LrKube *kube);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrKube, lr_kube_close)

const char *lr_kube_get_namespace(const LrKube *kube);
// The API path of the `kind` ("Job") object `name` in the client's namespace, or of the collection
// if `name` is null.
char *lr_kube_build_path(const LrKube *kube, const char *kind, const char *name);
// `path` with one more query parameter.
char *lr_kube_append_query(const char *path, const char *key, const char *value);

// Blocking and thread-safe. `body` may be null; for PATCH it is a JSON merge patch.
json_t *lr_kube_send_request(LrKube *kube, const char *method, const char *path, json_t *body,
                             GError **error);

typedef void (*LrKubeVisitFunc)(json_t *item, gpointer data);
// Reads a list page by page. An expired list restarts, so an item may be visited twice. Objects and
// arrays under `pruned_keys`, at any depth, are emptied.
bool lr_kube_list(LrKube *kube, const char *path, const char *const *pruned_keys,
                  LrKubeVisitFunc visit, gpointer data, GError **error);
// Returns all items by name. `version`, if not null, receives the resourceVersion to watch from.
json_t *lr_kube_list_by_name(LrKube *kube, const char *path, char **version, GError **error);

// A request on the default main context. It is freed after its last callback.
typedef struct LrKubeRequest LrKubeRequest;
// Exactly one of `reply` and `error` is set; both are borrowed.
typedef void (*LrKubeDoneFunc)(json_t *reply, const GError *error, gpointer data);

LrKubeRequest *lr_kube_start_request(LrKube *kube, const char *method, const char *path,
                                     json_t *body, LrKubeDoneFunc done, gpointer data);

// Receives a line without its line feed. Returning false ends the stream with an error.
typedef bool (*LrKubeLineFunc)(const char *line, gsize length, gpointer data);
// A streaming GET, which is not retried once it has delivered data. `line` must not start or cancel
// requests. A complete stream's `reply` is JSON null.
LrKubeRequest *lr_kube_start_stream(LrKube *kube, const char *path, LrKubeLineFunc line,
                                    LrKubeDoneFunc done, gpointer data);

// Cancels `request` without invoking its callback.
void lr_kube_cancel_request(LrKubeRequest *request);
