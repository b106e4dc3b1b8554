// Drives libcurl's multi interface from GLib's default main context.
#pragma once

#include "kube/curl.h"

typedef struct LrCurlMulti LrCurlMulti;
// `data` is the handle's CURLOPT_PRIVATE. The handle has been removed and may be added again.
typedef void (*LrCurlDoneFunc)(CURLcode code, gpointer data);

LrCurlMulti *lr_curl_multi_new(LrCurlDoneFunc done);
void lr_curl_multi_free(LrCurlMulti *curl_multi);

void lr_curl_multi_add(LrCurlMulti *curl_multi, CURL *handle);
// Ends a transfer without a call of `done`. Not for use inside one of curl's callbacks.
void lr_curl_multi_remove(LrCurlMulti *curl_multi, CURL *handle);
