/* The Slurm plugin: binds each task of a step as `tilebind run` would, or advises on it. It needs tilebind's C API
 * alone: cc -shared -fPIC -o tilebind_spank.so tilebind_spank.c $(pkg-config --cflags --libs tilebind)
 *
 * slurmstepd is root until it has forked a task and become the user. Until then this only keeps a copy of the option.
 * No hook returns an error on a compute node, since Slurm may drain the node for one.
 */
#define _GNU_SOURCE
#include <argz.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilebind.h>
#include <unistd.h>

SPANK_PLUGIN(tilebind, 1)

enum { EXIT_RUN_FAILED = 125 };
/* Above it are the batch script, the interactive shell of salloc and the extern step. */
static const uint32_t last_step_of_tasks = 0xfffffff0;

static char* typed; /* The value of --tilebind; NULL without it. */

/* A task's variables do not show whether its user typed --cpu-bind or --pty, so srun tells it. The name starts with
 * SLURM_, since --export=NONE lets only those through. */
static const char* const line_variable = "SLURM_TILEBIND_LINE";

static void say(const char* message, const char* end) { dprintf(STDERR_FILENO, "tilebind: %s%s\n", message, end); }

static int take_option(int value, const char* text, int remote) {
    (void)value;
    free(typed);
    /* An option without a value arrives on the node as one of these. */
    typed = strdup(text == NULL || *text == '\0' || strcmp(text, "(null)") == 0 ? "on" : text);
    if (remote || tilebind_plugin_check(typed) == TILEBIND_OK) return 0;
    say(tilebind_last_error(), "");
    return -1;
}

/* In srun. A line that cannot be read may bind. */
static tilebind_line read_own_line(void) {
    tilebind_line line = TILEBIND_LINE_BOUND;
    FILE* file = fopen("/proc/self/cmdline", "re");
    if (file == NULL) return line;
    char* text = NULL;
    size_t length = 0;
    char* word = NULL;
    size_t room = 0;
    while (getdelim(&word, &room, '\0', file) > 0 && argz_add(&text, &length, word) == 0) continue;
    const size_t count = argz_count(text, length);
    char** words = calloc(count + 1, sizeof *words);
    if (words != NULL && feof(file)) {
        argz_extract(text, length, words);
        tilebind_plugin_read_line("slurm", (int)count, (const char* const*)words, &line);
    }
    free(words);
    free(word);
    free(text);
    fclose(file);
    return line;
}

int slurm_spank_init(spank_t spank, int count, char** arguments) {
    (void)count;
    (void)arguments;
    enum { OPTIONAL_VALUE = 2 };
    static struct spank_option option = {"tilebind",
                                         "on|off|advise|OPTIONS",
                                         "Bind each task to its GPU, cores, memory and NIC. OPTIONS as in per=card,smt",
                                         OPTIONAL_VALUE,
                                         0,
                                         take_option};
    spank_option_register(spank, &option);
    if (spank_context() == S_CTX_LOCAL) setenv(line_variable, (char[]){(char)('0' + read_own_line()), '\0'}, 1);
    return ESPANK_SUCCESS;
}

static tilebind_line take_line(spank_t spank) {
    char digit[2] = "0";
    spank_getenv(spank, line_variable, digit, sizeof digit);
    spank_unsetenv(spank, line_variable);
    return *digit == '0' + TILEBIND_LINE_INTERACTIVE ? TILEBIND_LINE_INTERACTIVE
           : *digit == '0'                           ? TILEBIND_LINE_PLAIN
                                                     : TILEBIND_LINE_BOUND;
}

static bool export_variables(spank_t spank, const tilebind_share* share) {
    bool done = true;
    const char* entry = NULL;
    for (int at = 0; (entry = tilebind_share_unset_variable(share, at)) != NULL; ++at) spank_unsetenv(spank, entry);
    for (int at = 0; done && (entry = tilebind_share_variable(share, at)) != NULL; ++at) {
        const size_t length = strcspn(entry, "=");
        char* name = strndup(entry, length);
        done = name != NULL && spank_setenv(spank, name, entry + length + 1, 1) == ESPANK_SUCCESS;
        free(name);
    }
    return done;
}

/* In the task's own process, as the user, after Slurm's binding and just before the program, whose exec frees the plan.
 */
int slurm_spank_task_init(spank_t spank, int count, char** arguments) {
    uint32_t step = 0;
    uid_t user = 0;
    char** environment = NULL;
    tilebind_plugin_task task = {"slurm", count, (const char* const*)arguments, typed, take_line(spank), 0, NULL};
    if (spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS || step > last_step_of_tasks ||
        spank_get_item(spank, S_JOB_UID, &user) != ESPANK_SUCCESS || geteuid() != user || getuid() != user ||
        spank_get_item(spank, S_JOB_ENV, &environment) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_ARGV, &task.word_count, &task.command) != ESPANK_SUCCESS)
        return ESPANK_SUCCESS;

    tilebind_plan* plan = NULL;
    if (tilebind_plugin_serve_with(&task, (const char* const*)environment, &plan) != TILEBIND_OK) {
        say(tilebind_last_error(), "");
        _exit(EXIT_RUN_FAILED);
    }
    for (int at = 0; tilebind_plan_note(plan, at) != NULL; ++at) say(tilebind_plan_note(plan, at), "");
    if (tilebind_plan_size(plan) > 0 && !export_variables(spank, tilebind_plan_share(plan, 0))) {
        say("Slurm refused a variable of the binding", "; pass --tilebind=off");
        _exit(EXIT_RUN_FAILED);
    }
    return ESPANK_SUCCESS;
}
