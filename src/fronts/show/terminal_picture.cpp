#include <fmt/color.h>

#include "base/text.hpp"
#include "show/picture.hpp"

namespace tilebind {
namespace {

constexpr std::size_t terminal_width = 80;
constexpr std::size_t margin = 12;

std::string painted(const std::string& text, const Cell& cell, bool colour) {
    if (!colour || (cell.colour < 0 && !cell.faulty)) return text;
    auto style = fmt::fg(cell.faulty ? fmt::rgb(0xc1121f) : fmt::rgb(0x000000));
    if (cell.faulty) style |= fmt::emphasis::bold;
    if (cell.colour >= 0) style |= fmt::bg(fmt::rgb(rank_colour(cell.colour)));
    return fmt::format(style, "{}", text);
}

std::string user_of(const Cell& cell, bool brief) {
    if (cell.ranks.empty()) return cell.reserved ? "x" : ".";
    return brief && cell.ranks.size() > 1 ? "*" : rank_list(cell);
}

std::string core_rows(const std::vector<Cell>& cores, std::size_t digits, bool colour) {
    // Rows of whole eights keep caches in columns.
    const std::size_t fit = (terminal_width - margin) / (digits + 1);
    const std::size_t per_row = fit >= 8 ? fit - fit % 8 : fit;
    std::string text;
    for (std::size_t i = 0; i < cores.size(); ++i) {
        if (i % per_row == 0) text += fmt::format("{:{}}", "  cpu " + cores[i].label, margin);
        text += painted(fmt::format("{:>{}}{}", user_of(cores[i], true), digits, cores[i].faulty ? '!' : ' '), cores[i],
                        colour);
        if (i % per_row == per_row - 1 || i + 1 == cores.size()) text += '\n';
    }
    return text;
}

std::string labelled_rows(std::string_view heading, const std::vector<Cell>& cells, bool colour) {
    if (cells.empty()) return "";
    auto text = fmt::format("  {:{}}", heading, margin - 2);
    std::size_t column = margin;
    for (const auto& cell : cells) {
        const auto box = fmt::format("{}={}{}", cell.label, user_of(cell, false), cell.faulty ? "!" : "");
        if (column > margin && column + box.size() >= terminal_width) {
            text += '\n' + std::string(margin, ' ');
            column = margin;
        }
        text += ' ' + painted(box, cell, colour);
        column += box.size() + 1;
    }
    return text + '\n';
}

}  // namespace

std::string terminal_picture(const Picture& picture, bool colour) {
    std::size_t digits = 2;
    for (const auto& section : picture.sections)
        for (const auto& core : section.cores) digits = std::max(digits, user_of(core, true).size());
    auto text = picture.title + '\n';
    for (const auto& section : picture.sections) {
        text += fmt::format("{}\n{}", section.heading, core_rows(section.cores, digits, colour));
        for (const auto& row : section.rows) text += labelled_rows(row.heading, row.cells, colour);
    }
    return text + "Numbers are ranks.  . free  x reserved  * shared  ! fault\n";
}

}  // namespace tilebind
