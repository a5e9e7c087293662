#include "probe/file_kinds.hpp"

#include "base/text.hpp"

namespace tilebind {
namespace {

struct FileKind {
    std::string_view mark;
    std::string_view description;
};

constexpr std::array kinds_by_start{
    FileKind{"\x1f\x8b", "a gzip archive; unpack it"},
    FileKind{"BZh", "a bzip2 archive; unpack it"},
    FileKind{"\xfd\x37zXZ", "an xz archive; unpack it"},
    FileKind{"\x28\xb5\x2f\xfd", "a zstd archive; unpack it"},
    FileKind{"PK\x03\x04", "a zip archive; unpack it"},
    FileKind{"\x7f\x45LF", "a program"},
    FileKind{"#!", "a script"},
    FileKind{"\x89PNG", "a PNG picture"},
    FileKind{"%PDF", "a PDF document"},
    FileKind{"Machine", "lstopo's text, which lacks the CPU sets"},
};

constexpr std::array kinds_by_root{
    FileKind{"system", "NCCL's topology XML, which lacks the cores"},
    FileKind{"nvidia_smi_log", "nvidia-smi's XML, which lacks the cores"},
    FileKind{"topologydiff", "an hwloc diff; apply it with hwloc-patch"},
    FileKind{"svg", "an SVG picture"},
    FileKind{"html", "a web page; download the raw file"},
};

constexpr std::array kinds_by_content{
    FileKind{R"({"tilebind_report":)", "the output of `tilebind report`, which is for `tilebind audit`"},
    FileKind{"| NVIDIA-SMI", "nvidia-smi's summary; give the table of `nvidia-smi topo -m`"},
};

/// The first element, past declarations and comments.
std::string_view root_element(std::string_view xml) {
    for (auto at = xml.find('<'); at != std::string_view::npos; at = xml.find('<', at + 1)) {
        const auto tag = xml.substr(at + 1);
        if (tag.starts_with("!--")) at = std::min(xml.find("-->", at), xml.size());
        if (!tag.starts_with('!') && !tag.starts_with('?')) return tag.substr(0, tag.find_first_of(" \t\r\n/>"));
    }
    return {};
}

}  // namespace

std::optional<std::string_view> other_kind_of_file(std::string_view content) {
    constexpr std::size_t tar_mark = 257;
    if (content.size() > tar_mark && content.substr(tar_mark).starts_with("ustar") && content[tar_mark - 1] == '\0')
        return "a tar archive; unpack it";
    for (const auto& kind : kinds_by_start)
        if (content.starts_with(kind.mark)) return kind.description;
    const auto root = content.starts_with('<') ? root_element(content) : "";
    for (const auto& kind : kinds_by_root)
        if (root == kind.mark) return kind.description;
    // hwloc 0.9 called it root.
    if (!root.empty() && root != "topology" && root != "root") return "XML, but not hwloc's";
    const auto start = content.substr(0, 4096);
    for (const auto& kind : kinds_by_content)
        if (has_text(start, kind.mark)) return kind.description;
    return std::nullopt;
}

}  // namespace tilebind
