// The shell's control flow.
#include "script/shell.hpp"

#include <climits>

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {

Shell::Shell(ShellVariables variables, Visit visit)
    : variables_(std::move(variables)),
      visit_(std::move(visit)),
      expander_(variables_, [this](std::string_view commands) { return substitute(commands); }) {
    context_.input = unknown_text("the input");
}

void Shell::follow(std::string_view script) {
    variables_.spend(16 * script.size());
    const auto statements = parse_script(script);
    try {
        run(statements);
    } catch (const Error& error) {
        refuse("line {}: {}", context_.line, error.what());
    }
}

void Shell::follow(const ScriptCall& call) {
    variables_.assign("0", call.arguments.at(0));
    variables_.set_arguments({call.arguments.begin() + 1, call.arguments.end()});
    follow(call.text);
}

Truth Shell::run_text(std::string_view text) {
    variables_.spend(16 * text.size());
    Statements statements;
    try {
        statements = parse_script(text);
    } catch (const Error&) {
        // The shell would go on too. The text is then a command that is not known.
        statements = {{Statement::Kind::simple, 0, {unknown_text(text)}}};
    }
    const bool outer = std::exchange(keeps_line_, true);
    const auto status = run(statements);
    keeps_line_ = outer;
    return status;
}

Truth Shell::run(std::span<const Statement> block) {
    Truth status = true;
    while (!block.empty() && flow_ == Flow::onward) {
        const auto runs = block[0].runs;
        const bool wanted = runs == Statement::Runs::on_success;
        if (runs == Statement::Runs::always || status) {
            if (runs == Statement::Runs::always || status == wanted) status = run(block[0]);
            block = block.subspan(1);
            continue;
        }
        // In `a && b && c`, c runs only where b has run.
        const auto end = std::ranges::find_if(block, [&](const Statement& one) { return one.runs != runs; });
        one_of({[&] {
                    for (auto next = block.begin(); next != end && flow_ == Flow::onward; ++next)
                        if (run(*next) == !wanted) break;
                },
                [] {}});
        block = {end, block.end()};
    }
    return status;
}

Truth Shell::run(const Statement& statement) {
    if (!keeps_line_) {
        context_.line = statement.line;
        context_.offset = statement.offset;
        context_.source = statement.source;
    }
    ++depth_;
    if (depth_ > 2 * limits::nesting)
        refuse("commands nest deeper than the limit of {}; give only the launch and what it needs",
               2 * limits::nesting);
    variables_.spend(256);
    tested_for_unset_.clear();
    Truth status;
    const auto way = [&] {
        redirected(statement, [&] {
            status = statement.kind == Statement::Kind::simple ? run_simple(statement) : run_compound(statement);
        });
    };
    if (statement.in_background) {
        ++background_jobs_;
        const bool outer = std::exchange(context_.in_background, true);
        const int outer_job = std::exchange(context_.background_job, open_loops_ > 0 ? 0 : background_jobs_);
        apart(way);
        context_.in_background = outer;
        context_.background_job = outer_job;
    } else {
        way();
    }
    --depth_;
    // The shell does not wait for a background job's status.
    if (statement.in_background) return true;
    return statement.is_negated ? negated(status) : status;
}

Truth Shell::run_compound(const Statement& statement) {
    using Kind = Statement::Kind;
    const auto& words = statement.words;
    const auto& blocks = statement.blocks;
    const auto is_true = [&](const std::string& expression) {
        const auto value = expander_.number(expression);
        return value ? Truth(*value != 0) : Truth();
    };
    Truth status;
    switch (statement.kind) {
        case Kind::simple: break;
        case Kind::pipeline: return run_pipeline(blocks[0]);
        case Kind::group: return run(blocks[0]);
        case Kind::subshell: apart([&] { status = run(blocks[0]); }); break;
        case Kind::branch: run_branches(blocks); break;
        case Kind::choice: run_choice(statement); break;
        case Kind::each: run_each(statement); break;
        case Kind::arithmetic: return is_true(words[0]);
        case Kind::function:
            functions_[words[0]] = {std::make_shared<Statement>(blocks[0][0]), keeps_line_};
            return true;
        case Kind::loop:
            run_loop(
                blocks[1],
                [&] {
                    const auto truth = run(blocks[0]);
                    return words[0] == "while" ? truth : negated(truth);
                },
                [] {});
            break;
        case Kind::counting:
            run_loop(
                blocks[0],
                [&, is_first = true]() mutable {
                    expander_.number(is_first ? words[0] : words[2]);
                    is_first = false;
                    return trim(words[1]).empty() ? true : is_true(words[1]);
                },
                [] {});
            break;
        case Kind::test: {
            Values values;
            for (std::size_t at = 0; at < words.size(); ++at)
                values.push_back(at > 0 && is_among(words[at - 1], {"=", "==", "!="}) ? expander_.pattern(words[at])
                                                                                      : expander_.text(words[at]));
            return run_test(words, values, true);
        }
    }
    return status;
}

Truth Shell::run_pipeline(const Statements& stages) {
    const auto outer = context_;
    auto earlier = std::move(output_);
    Truth status;
    output_ = context_.input;
    for (const auto& stage : stages) {
        context_.input = std::exchange(output_, "");
        apart([&] { status = run(stage); });
    }
    earlier += output_;
    output_ = std::move(earlier);
    context_ = outer;
    return status;
}

void Shell::run_branches(std::span<const Statements> blocks) {
    std::vector<Way> ways;
    std::string unset;
    for (; blocks.size() > 1; blocks = blocks.subspan(2)) {
        const auto truth = run(blocks[0]);
        if (!truth && ways.empty()) unset = tested_for_unset_;
        if (truth == false) pass_over(blocks[1]);
        if (truth != false) ways.emplace_back([this, &body = blocks[1]] { run(body); });
        if (truth == true) break;
    }
    if (blocks.size() == 1) ways.emplace_back([&] { run(blocks[0]); });
    tested_for_unset_ = unset;
    one_of(ways);
}

void Shell::pass_over(const Statements& block) {
    for (const auto& statement : block)
        for (const auto& word : statement.words) {
            if (word == "export") continue;
            const auto name = word.substr(0, name_length(word));
            if (name.empty() || !word.substr(name.size()).starts_with('=') || statement.kind != Statement::Kind::simple)
                break;
            if (variables_.find(name) == nullptr) variables_.inherit(name, std::nullopt);
        }
}

void Shell::run_choice(const Statement& statement) {
    const auto subject = expander_.text(statement.words[0]);
    std::vector<Way> ways;
    for (const auto& block : statement.blocks) {
        Truth matches = false;
        for (const auto& typed : block[0].words) {
            const auto pattern = expander_.pattern(typed);
            variables_.spend(pattern.size() * subject.size());
            const bool is_open = pattern != "*" && (!is_known(pattern) || !is_known(subject) || holds(pattern, '('));
            if (is_open && matches == false) matches.reset();
            if (!is_open && matches_pattern(pattern, subject)) matches = true;
        }
        if (matches != false) ways.emplace_back([&] { run(std::span(block).subspan(1)); });
        if (matches == true) return one_of(ways);
    }
    ways.emplace_back([] {});
    one_of(ways);
}

void Shell::run_loop(const Statements& body, const std::function<Truth()>& goes_on, const Way& lose_track) {
    constexpr int most_rounds = 2048;  // Of all loops together.
    const auto round = [&] {
        run(body);
        if (flow_ == Flow::next_round && levels_ == 1) flow_ = Flow::onward;
    };
    ++loops_;
    leavable([&](std::size_t /*first_change*/) {
        for (bool is_first = true; flow_ == Flow::onward; is_first = false) {
            const auto truth = goes_on();
            if (truth == false) break;
            if (truth && rounds_ < most_rounds) {
                ++rounds_;
                round();
                continue;
            }
            // Two more rounds stand for all the rest, and the second does not know what the first has set.
            if (!is_first) lose_track();
            ++open_loops_;
            one_of({round, [] {}});
            round();
            --open_loops_;
            may_have_left_ = std::max({may_have_left_, levels_being_left(), 1});
            flow_ = Flow::onward;
            break;
        }
    });
    --loops_;
}

void Shell::run_each(const Statement& statement) {
    const auto& name = statement.words[0];
    Values values;
    for (const auto& typed : std::span(statement.words).subspan(1))
        for (auto& value : may_be_glob(typed) ? Values{unknown_text(typed)} : expander_.fields(typed))
            values.push_back(std::move(value));
    std::size_t next = 0;
    const auto take_next = [&] {
        if (next == values.size()) return Truth(false);
        const auto& value = values[next];
        ++next;
        variables_.assign(name, value);
        return has_known_shape(value) ? Truth(true) : Truth();
    };
    run_loop(statement.blocks[0], take_next, [&] { variables_.forget(name); });
}

void Shell::one_of(const std::vector<Way>& ways) {
    const auto unset = std::exchange(tested_for_unset_, "");
    if (ways.size() == 1) return ways[0]();
    const auto printed = output_.size();
    std::vector<ShellVariables::Changes> outcomes;
    auto mildest = std::pair(INT_MAX, Flow::out_of_script);
    for (const auto& way : ways) {
        const auto start = variables_.record();
        ++stretch_;
        way();
        auto changes = variables_.undo(start);
        if (flow_ != Flow::out_of_script) outcomes.push_back(std::move(changes));
        may_have_left_ = std::max(may_have_left_, levels_being_left());
        if (flow_ != Flow::out_of_script) mildest = std::min(mildest, {levels_being_left(), flow_});
        flow_ = Flow::onward;
    }
    ++stretch_;
    // `if [ -z "$N" ]; then N=4; fi` is a default, as `${N:=4}` is.
    if (!outcomes.empty() && outcomes[0].contains(unset)) {
        outcomes.resize(1);
        variables_.defaulted.insert(unset);
    }
    variables_.merge(outcomes);
    if (output_.size() > printed) output_.replace(printed, std::string::npos, unknown_text("the output") + '\n');
    std::tie(levels_, flow_) = mildest;
}

void Shell::apart(const Way& way) {
    const auto start = variables_.record();
    const int outer = may_have_left_;
    way();
    for (auto& [name, variable] : variables_.undo(start))
        if (ShellVariables::is_file(name)) variables_.put(name, std::move(variable));
    may_have_left_ = outer;
    flow_ = Flow::onward;
}

int Shell::levels_being_left() const { return flow_ == Flow::onward || flow_ == Flow::out_of_script ? 0 : levels_; }

void Shell::leavable(const std::function<void(std::size_t first_change)>& way) {
    const int outer = std::exchange(may_have_left_, 0);
    const auto start = variables_.record();
    way(start);
    const auto changes = variables_.undo(start);
    variables_.merge(may_have_left_ > 0 ? std::vector{changes, {}} : std::vector{changes});
    may_have_left_ = std::max(outer, may_have_left_ - 1);
    if (levels_being_left() == 1) flow_ = Flow::onward;
    if (levels_being_left() > 1) --levels_;
}

std::string Shell::substitute(std::string_view commands) {
    const auto outer = context_;
    auto earlier = std::exchange(output_, "");
    context_.is_substituted = true;
    apart([&] { run_text(trim(commands).starts_with('<') ? fmt::format("cat {}", commands) : commands); });
    context_ = outer;
    return std::exchange(output_, std::move(earlier));
}

void Shell::redirected(const Statement& statement, const Way& way) {
    if (statement.redirections.empty()) return way();
    const auto outer = context_;
    variables_.spend(outer.input.size());
    std::optional<std::string> path;
    bool appends = false;
    for (const auto& [descriptor, sign, target, document] : statement.redirections) {
        if (document) {
            context_.input =
                target.find_first_of("'\"\\") != std::string::npos ? *document : expander_.document(*document);
        } else if (sign == "<<<") {
            context_.input = expander_.text(target) + '\n';
        } else if (sign == "<") {
            const auto* file = variables_.file(expander_.text(target));
            context_.input = file != nullptr ? *file : unknown_text(target);
        } else if (holds(sign, '>') && (descriptor.empty() || descriptor == "1")) {
            path = sign == ">&" && all_digits(target) ? "/dev/stderr" : expander_.text(target);
            appends = sign.ends_with(">>");
        }
    }
    auto earlier = std::exchange(output_, "");
    way();
    if (path) {
        // Logs are of no use here, and would make each launch differ from the last.
        const auto* before = variables_.file(*path);
        if (appends) output_.insert(0, before != nullptr ? *before : unknown_text(*path));
        if (!has_known_shape(output_.substr(0, 1))) output_ = unknown_text(*path);
        if (before != nullptr || !is_one_mark(output_)) variables_.write_file(*path, output_);
        output_.clear();
    }
    earlier += output_;
    output_ = std::move(earlier);
    context_ = outer;
}

}  // namespace tilebind
