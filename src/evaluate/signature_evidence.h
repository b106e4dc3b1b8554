// What the lines that match one signature say together: who printed them, and who is at fault.
#pragma once

#include "model/log/signature.h"
#include "model/test.h"

// Whether the match means something in this run, such as sockets between nodes but not within one.
bool lr_signature_match_applies(const LrTest *test, const LrSignatureMatch *match);

// A finding of `type` with the values of all applicable matches of the code of `first`.
LrFinding *lr_signature_build_finding(const LrTest *test, const LrSignatureMatch *first,
                                      const LrFindingType *type);
