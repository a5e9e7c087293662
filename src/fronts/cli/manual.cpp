// The man page and the completion script, from the table of commands.
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "tilebind/probe.hpp"

namespace tilebind::cli {
namespace {

constexpr std::string_view exit_statuses =
    "0: fine. 1: the answer is no (no match, findings, a mismatch, no runtime to ask). 2: bad input. "
    "run gives 125 for its own failure, 126 and 127 for a program that cannot run, and else the program's status.";

std::string spelling(const Option& option) {
    return fmt::format("{}--{}{}{}", option.letter != 0 ? fmt::format("-{}, ", option.letter) : "", option.name,
                       option.argument.empty() ? "" : " ", option.argument);
}

std::string escaped(std::string_view text, char special) {
    return fmt::format("{}", fmt::join(split(text, special), std::string{'\\', special}));
}

bool in_request(const Option& option) { return option.has_default && option.name != "quiet"; }

struct Section {
    std::string heading;
    std::string text;
    std::vector<Option> options;
};

std::vector<Section> sections() {
    std::vector<Section> all{{"Every command", "", common_options()}};
    Section request{
        "The request",
        "run, plan and explain take these. Their defaults, and those of --node and --quiet, come from the site's file "
        "(TILEBIND_CONFIG, else etc/tilebind.conf of the installation) and then from TILEBIND_OPTIONS. "
        "--no-NAME takes one back.",
        {}};
    for (const auto& command : commands()) {
        Section section{std::string(trim(fmt::format("tilebind {} {}", command.name, command.operands))),
                        fmt::format("{}.", command.summary),
                        {}};
        for (const auto& option : command.options) {
            if (option.is_hidden) continue;
            if (!in_request(option)) section.options.push_back(option);
            if (in_request(option) && command.name == "run") request.options.push_back(option);
        }
        all.push_back(std::move(section));
    }
    all.push_back(std::move(request));
    all.push_back({"Exit status", std::string(exit_statuses), {}});
    return all;
}

std::string roff_page() {
    auto page = fmt::format(
        ".TH TILEBIND 1 \"\" \"tilebind {}\"\n.SH NAME\ntilebind \\- {}\n.SH SYNOPSIS\n"
        ".B mpiexec \\-n 12 tilebind run \\-\\- ./app\n.SH DESCRIPTION\n",
        TILEBIND_VERSION, tagline);
    for (const auto& section : sections()) {
        page += fmt::format(".SS {}\n", escaped(section.heading, '-'));
        if (!section.text.empty()) page += section.text + '\n';
        for (const auto& option : section.options)
            page += fmt::format(".TP\n.B {}\n{}\n", escaped(spelling(option), '-'), escaped(option.help, '-'));
    }
    return page;
}

std::string markdown_page() {
    std::string page = "# Command line\n\n`tilebind manual --markdown` writes this page.\n";
    for (const auto& section : sections()) {
        page += fmt::format("\n## {}\n", section.heading);
        if (!section.text.empty()) page += fmt::format("\n{}\n", section.text);
        if (!section.options.empty()) page += "\n| Option | Meaning |\n|---|---|\n";
        for (const auto& option : section.options)
            page += fmt::format("| `{}` | {} |\n", escaped(spelling(option), '|'), option.help);
    }
    return page;
}

/// The words that an option takes. Capitals stand for what the user supplies.
std::string values_of(const Option& option) {
    if (option.argument == "NODE") return fmt::format("{}", fmt::join(model_names(), " "));
    std::vector<std::string_view> words;
    for (auto word : split(option.argument, '|')) {
        word = word.substr(0, word.find('['));
        if (holds(option.argument, '|') && word == lower(word)) words.push_back(word);
    }
    return joined(words, " ");
}

}  // namespace

Outcome manual_command(const Invocation& invocation) {
    return {invocation.has("markdown") ? markdown_page() : roff_page()};
}

Outcome completion_command(const Invocation& /*invocation*/) {
    std::string cases;
    std::vector<std::string_view> names;
    for (auto& command : commands()) {
        names.push_back(command.name);
        std::string flags = "--help";
        for (const auto& option : common_options()) command.options.push_back(option);
        for (const auto& option : command.options) {
            if (option.is_hidden) continue;
            flags += fmt::format(" --{}", option.name);
            if (option.has_default) flags += fmt::format(" --no-{}", option.name);
            if (option.argument.empty()) continue;
            cases += fmt::format("    {}:--{}) words='{}' ;;\n", command.name, option.name, values_of(option));
        }
        cases += fmt::format("    {}:*) words='{}' ;;\n", command.name, flags);
    }
    return {fmt::format(R"(# bash completion for tilebind
_tilebind() {{
    local words='{} --help --version'
    # What follows -- is the program's.
    [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " == *' -- '* ]] && return
    ((COMP_CWORD > 1)) && case ${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD - 1]}} in
{}    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}
complete -o default -F _tilebind tilebind
)",
                        fmt::join(names, " "), cases)};
}

}  // namespace tilebind::cli
