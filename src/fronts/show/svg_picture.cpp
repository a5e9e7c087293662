#include "base/text.hpp"
#include "show/json.hpp"
#include "show/picture.hpp"

namespace tilebind {
namespace {

std::string xml_text(const std::string& text) {
    std::string escaped;
    auto valid = valid_utf8(printable(text));
    // XML forbids these two, though they are valid UTF-8.
    for (const char* forbidden : {"\uFFFE", "\uFFFF"})
        for (auto at = valid.find(forbidden); at != std::string::npos; at = valid.find(forbidden, at))
            valid.replace(at, 3, "\uFFFD");
    for (const char c : valid)
        escaped += holds(std::string_view("<>&\"'"), c) ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    return escaped;
}

class SvgWriter {
  public:
    std::string draw(const Picture& picture) {
        text(edge, 26, "title", picture.title);
        y_ = 40;
        for (const auto& section : picture.sections) draw_section(section);
        text(edge, y_ += 6, "note",
             "Each box gives its name and its ranks. White is free, grey is reserved, a red frame is a fault.");
        constexpr std::size_t line_length = 135;
        for (const auto& fault : picture.faults)
            for (std::size_t at = 0; at < fault.size(); at += line_length)
                text(edge, y_ += 18, "fault", fault.substr(at, line_length));
        return fmt::format(
            R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="12">
<style>.title{{font-size:16px;font-weight:bold}}.heading{{font-weight:bold}}.note{{fill:#555}}.fault{{fill:#c1121f}}.name{{font-size:10px;fill:#444;text-anchor:middle}}.rank{{font-weight:bold;text-anchor:middle}}</style>
<rect width="{0}" height="{1}" fill="#fff"/>
{2}{3}</svg>
)",
            width, y_ + 14, frames_, shapes_);
    }

  private:
    static constexpr int width = 960;
    static constexpr int edge = 12;
    static constexpr int left = 82;
    static constexpr int box_height = 32;

    void text(int x, int y, std::string_view style, const std::string& content) {
        shapes_ += fmt::format("<text x=\"{}\" y=\"{}\" class=\"{}\">{}</text>\n", x, y, style, xml_text(content));
    }

    void draw_box(int x, int box_width, const Cell& cell, bool brief) {
        const unsigned fill = cell.colour >= 0 ? rank_colour(cell.colour) : cell.reserved ? 0xc9c9c9 : 0xffffff;
        shapes_ += fmt::format(
            "<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" rx=\"3\" fill=\"#{:06x}\" stroke=\"{}\" "
            "stroke-width=\"{}\"/>\n",
            x, y_, box_width, box_height, fill, cell.faulty ? "#c1121f" : "#999", cell.faulty ? 2 : 0.5);
        text(x + box_width / 2, y_ + 12, "name", cell.label);
        if (!cell.ranks.empty())
            text(x + box_width / 2, y_ + 26, "rank", brief && cell.ranks.size() > 1 ? "*" : rank_list(cell));
    }

    void draw_row(const std::string& heading, const std::vector<Cell>& cells, int least_width, bool brief) {
        if (cells.empty()) return;
        int box_width = least_width;
        for (const auto& cell : cells) {
            const auto ranks = brief && cell.ranks.size() > 1 ? "" : rank_list(cell);
            box_width = std::max({box_width, 6 * count_of(cell.label) + 6, 8 * count_of(ranks) + 6});
        }
        text(edge + 8, y_ + 20, "note", heading);
        const int right = width - edge - 6;
        const int step = box_width + 3;
        int x = left;
        for (auto cell = cells.begin(); cell != cells.end(); ++cell) {
            // A group that a row can hold is not broken.
            int needed = step;
            if (cell != cells.begin() && cell->group != (cell - 1)->group) {
                x += 8;
                const auto size =
                    std::find_if(cell, cells.end(), [&](const Cell& other) { return other.group != cell->group; }) -
                    cell;
                if (left + size * step <= right) needed = static_cast<int>(size) * step;
            }
            if (x > left && x + needed > right) {
                x = left;
                y_ += box_height + 4;
            }
            draw_box(x, box_width, *cell, brief);
            x += step;
        }
        y_ += box_height + 10;
    }

    void draw_section(const Section& section) {
        const int top = y_;
        text(edge + 8, y_ + 18, "heading", section.heading);
        y_ += 28;
        draw_row("cores", section.cores, 30, true);
        for (const auto& row : section.rows) draw_row(row.heading, row.cells, row.heading == "gpus" ? 96 : 63, false);
        frames_ += fmt::format(
            "<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" rx=\"6\" fill=\"#f6f6f6\" stroke=\"#bbb\"/>\n", edge,
            top, width - 2 * edge, y_ - top);
        y_ += 12;
    }

    std::string frames_;
    std::string shapes_;
    int y_ = 0;
};

}  // namespace

std::string svg_picture(const Picture& picture) { return SvgWriter().draw(picture); }

}  // namespace tilebind
