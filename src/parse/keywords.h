// The texts that a line other than a row needs in order to have an effect on the parser.
#pragma once

#include "parse/literal_index.h"

const LrLiteralIndex *lr_keywords_get_index();
