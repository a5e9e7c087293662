// The public headers are C++17, which cannot default a comparison.
#include "tilebind/node.hpp"

namespace tilebind {

bool Core::operator==(const Core& other) const = default;
bool Memory::operator==(const Memory& other) const = default;
bool PcieLink::operator==(const PcieLink& other) const = default;
bool Identity::operator==(const Identity& other) const = default;
bool Part::operator==(const Part& other) const = default;
bool Card::operator==(const Card& other) const = default;
bool Nic::operator==(const Nic& other) const = default;
bool Link::operator==(const Link& other) const = default;
bool SiteFact::operator==(const SiteFact& other) const = default;
bool Node::operator==(const Node& other) const = default;

}  // namespace tilebind
