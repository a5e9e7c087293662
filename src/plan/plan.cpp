#include "tilebind/plan.hpp"

#include "plan/cpus.hpp"
#include "plan/grant.hpp"
#include "plan/numbering.hpp"
#include "plan/seating.hpp"
#include "plan/shares.hpp"

namespace tilebind {

Plan plan(const Node& node, const Environment& environment, const Request& request) {
    validate(request);
    const auto inherited = view(node, environment);
    auto layout = common_grant(node, environment, inherited, request);
    layout = with_cpus(node, request, with_seats(node, request, std::move(layout)));
    return plan_of(node, environment, inherited, request, numbered(request, std::move(layout)));
}

}  // namespace tilebind
