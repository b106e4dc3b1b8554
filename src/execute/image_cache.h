// Imports each container image once, into a file that all nodes can read.
#pragma once

#include "execute/resources.h"

typedef struct LrImageCache LrImageCache;

// `resources` must outlive the cache.
LrImageCache *lr_image_cache_new(const LrRunResources *resources);
void lr_image_cache_free(LrImageCache *cache);

// Imports the image of the request's container unless it is cached, and blocks until then. An error
// is kept for lr_image_cache_resolve().
void lr_image_cache_import(LrImageCache *cache, const LrTestRequest *request, GCancellable *cancel);

// Sets `resolved` to `container` with its runtime selected and `image` replaced by the file to run,
// borrowing from `container` and the cache. Returns why the import failed, or null.
const char *lr_image_cache_resolve(LrImageCache *cache, const LrContainer *container,
                                   LrContainer *resolved);
