// The public headers are C++17, which cannot default a comparison.
#include "tilebind/plan.hpp"

namespace tilebind {

bool RequestDefault::operator==(const RequestDefault& other) const = default;
bool Request::operator==(const Request& other) const = default;

}  // namespace tilebind
