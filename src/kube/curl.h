// libcurl, loaded on first use. Linked, its 30 libraries would double every start-up.
#pragma once

#include "util/base.h"

#include <curl/curl.h>

// clang-format off
#define LR_CURL_FUNCTIONS(X) \
    X(global_init) X(slist_append) X(slist_free_all) \
    X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_perform) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_setopt) X(multi_add_handle) X(multi_remove_handle) \
    X(multi_socket_action) X(multi_info_read) X(multi_cleanup)
// clang-format on

typedef struct {
#define LR_CURL_POINTER(name) typeof(curl_##name) *name;
    LR_CURL_FUNCTIONS(LR_CURL_POINTER)
} LrCurl;

// lr_curl.easy_init is curl_easy_init, once lr_curl_load() has succeeded.
extern LrCurl lr_curl;
bool lr_curl_load(GError **error);
