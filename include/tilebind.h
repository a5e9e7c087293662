/** @file
 * tilebind's C API.
 *
 * A function that returns tilebind_status writes its results only on TILEBIND_OK.
 * A handle that comes back through a `T**` is the caller's, and goes to its _free function, which also takes NULL.
 * Handles may be freed in any order. A `const` pointer that comes back is borrowed from the handle it was asked of.
 * Threads may share any handle but a request or process that is being set.
 */
#ifndef TILEBIND_H
#define TILEBIND_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What every call that can fail returns. */
typedef enum tilebind_status {
    TILEBIND_OK = 0,
    TILEBIND_BAD_INPUT = 1,
    TILEBIND_NOT_FOUND = 2,   /**< No match, or the device has no such thing. */
    TILEBIND_UNAVAILABLE = 3, /**< A runtime or driver is not installed. */
    TILEBIND_FAILED = 4
} tilebind_status;

/** Device masks, with dpctl's values. An empty half stands for all; 0 matches nothing. */
enum {
    TILEBIND_CUDA = 1 << 16,
    TILEBIND_LEVEL_ZERO = 1 << 17,
    TILEBIND_OPENCL = 1 << 18,
    TILEBIND_HIP = 1 << 19,
    TILEBIND_ALL_BACKENDS = 0x1F0000,
    TILEBIND_ACCELERATOR = 1,
    TILEBIND_AUTOMATIC = 2,
    TILEBIND_CPU = 4,
    TILEBIND_CUSTOM = 8,
    TILEBIND_GPU = 16,
    TILEBIND_ALL_TYPES = 63
};

/** Whether a choice counts tiles or whole cards. */
enum { TILEBIND_EXPLICIT_SCALING = 0, TILEBIND_IMPLICIT_SCALING = 1 };

/** The devices that a process sees. */
typedef struct tilebind_view tilebind_view;
/** A card, a tile or a slice, as a view shows it. */
typedef struct tilebind_device tilebind_device;
/** Devices, in their runtime's order. */
typedef struct tilebind_list tilebind_list;
/** A device's descriptors, by key. */
typedef struct tilebind_info tilebind_info;
/** The devices that a program can compute on, with one of them chosen. */
typedef struct tilebind_choice tilebind_choice;
/** The options of a plan. */
typedef struct tilebind_request tilebind_request;
/** A node's GPUs, cores, memory and network cards. */
typedef struct tilebind_node tilebind_node;
/** A process that a launcher describes. */
typedef struct tilebind_process tilebind_process;
/** The shares of a node's ranks, and the notes for their user. */
typedef struct tilebind_plan tilebind_plan;
/** One rank's part of the node. */
typedef struct tilebind_share tilebind_share;

/** @name Version and errors
 * @{ */
/** Such as "1.2.3". */
const char* tilebind_version(void);
/** Why this thread's last call failed. Valid until its next failure. */
const char* tilebind_last_error(void);
/** @} */

/** @name Views
 * Views of this process's environment. `node` is as for `--node`; NULL means the default, else this machine.
 * @{ */
/** Starts no driver. */
tilebind_status tilebind_view_predict(const char* node, tilebind_view** view);
/** Starts the GPU drivers. */
tilebind_status tilebind_view_live(const char* node, tilebind_view** view);
/** The scaling whose devices are those that the runtime lists: implicit under COMPOSITE, else explicit. */
int tilebind_view_scaling(const tilebind_view* view);
void tilebind_view_free(tilebind_view* view);
/** @} */

/** @name Finding devices
 * @{ */
/** The root devices that match a device mask. */
tilebind_status tilebind_get_devices(const tilebind_view* view, unsigned mask, tilebind_list** devices);
/** The cards that the tiles make up under COMBINED. */
tilebind_status tilebind_get_composite_devices(const tilebind_view* view, tilebind_list** devices);
/** By a filter string or any other name. */
tilebind_status tilebind_find_device(const tilebind_view* view, const char* name, tilebind_device** device);
/** -1 for NULL. */
int tilebind_list_size(const tilebind_list* list);
/** NULL when out of range. */
const tilebind_device* tilebind_list_at(const tilebind_list* list, int index);
void tilebind_list_free(tilebind_list* list);
/** @} */

/** @name Devices
 * For a NULL device, the calls without a status give NULL, 0 or -1.
 * @{ */
/** A handle that outlives the list that it was borrowed from. */
tilebind_status tilebind_device_copy(const tilebind_device* device, tilebind_device** copy);
void tilebind_device_free(tilebind_device* device);
/** Such as "gpu2.1". No mask changes it. */
const char* tilebind_device_name(const tilebind_device* device);
/** Its backend's bit and its type's. */
unsigned tilebind_device_mask(const tilebind_device* device);
/** Whether it is a tile of a composite device. */
int tilebind_device_is_component(const tilebind_device* device);
/** Whether it is a card that is made of root devices. */
int tilebind_device_is_composite(const tilebind_device* device);
/** Its index among the root devices that match; -1 if it is no root or does not match. */
int tilebind_device_position(const tilebind_device* device, unsigned mask);
/** Its index among the roots of its own backend and type; -1 if it is no root. */
int64_t tilebind_device_relative_id(const tilebind_device* device);
/** NULL for a sub-device or a composite device. */
const char* tilebind_device_filter_string(const tilebind_device* device, int with_backend, int with_type);
/** The tiles of a composite device; an empty list for any other. */
tilebind_status tilebind_device_components(const tilebind_device* device, tilebind_list** components);
/** Its tiles or slices; an empty list where there are none. */
tilebind_status tilebind_device_sub_devices(const tilebind_device* device, tilebind_list** sub_devices);
/** The composite device that it is a component of, or TILEBIND_NOT_FOUND. */
tilebind_status tilebind_device_composite(const tilebind_device* device, tilebind_device** composite);
/** The device that it is a sub-device of, or TILEBIND_NOT_FOUND. */
tilebind_status tilebind_device_parent(const tilebind_device* device, tilebind_device** parent);
/** @} */

/** @name Reaching a device
 * How to reach any root, sub-device or composite device through its own runtime.
 * @{ */
/** Hexadecimal digits in lower case. NULL where it is not known, as for Intel's GPUs in a predicted view. */
const char* tilebind_device_uuid(const tilebind_device* device);
/** That of its card, as "0000:18:00.0". NULL where the node has none. */
const char* tilebind_device_pci(const tilebind_device* device);
/** Its ze_device_handle_t, which is valid until the process ends. The device must come from a live view. */
tilebind_status tilebind_device_level_zero(const tilebind_device* device, void** handle);
/** The number for cudaSetDevice, hipSetDevice or omp_set_default_device. A tile under COMPOSITE has its card's number,
 * and its index there goes to `sub_device`, which is otherwise -1. With NULL for `sub_device` such a tile is refused.
 */
tilebind_status tilebind_device_number(const tilebind_device* device, int* sub_device, int* number);
/** @} */

/** @name Descriptors
 * @{ */
/** The Intel descriptors that the device supports. Starts the GPU drivers. */
tilebind_status tilebind_device_intel_info(const tilebind_device* device, tilebind_info** info);
/** How many descriptors there are. */
int tilebind_info_size(const tilebind_info* info);
/** NULL when out of range. */
const char* tilebind_info_key(const tilebind_info* info, int index);
/** NULL for a descriptor that the device lacks. */
const char* tilebind_info_text(const tilebind_info* info, const char* key);
/** The unit of a descriptor's value. */
const char* tilebind_info_unit(const tilebind_info* info, const char* key);
/** A descriptor's value, where that is a number. */
tilebind_status tilebind_info_number(const tilebind_info* info, const char* key, int64_t* number);
void tilebind_info_free(tilebind_info* info);
/** @} */

/** @name Choosing a device
 * @{ */
/** Device count, set device and get device. A choice follows the process's later bindings, so a program may count,
 * bind and get in any order. Fails where the hierarchy cannot give the scaling. */
tilebind_status tilebind_choice_create(const tilebind_view* view, int scaling, tilebind_choice** choice);
/** How many tiles or cards there are; -1 on failure. */
int tilebind_choice_count(const tilebind_choice* choice);
/** Chooses a device for as long as the process sees it. A failure keeps the earlier choice. */
tilebind_status tilebind_choice_set(tilebind_choice* choice, int index);
/** The same, by any name of the device, such as "gpu2.1". */
tilebind_status tilebind_choice_set_name(tilebind_choice* choice, const char* name);
/** What was set. Before that, the device that a binding gave this rank or, without one, that the plan gives it. */
tilebind_status tilebind_choice_get(const tilebind_choice* choice, int* index);
/** The device at that index. */
tilebind_status tilebind_choice_device(const tilebind_choice* choice, tilebind_device** device);
/** All that it counts, by index. */
tilebind_status tilebind_choice_devices(const tilebind_choice* choice, tilebind_list** devices);
void tilebind_choice_free(tilebind_choice* choice);
/** @} */

/** @name Requests
 * What a request leaves open comes from the site's file and TILEBIND_OPTIONS. A setter that fails changes nothing.
 * @{ */
/** A request with no option set. */
tilebind_status tilebind_request_create(tilebind_request** request);
/** As on the command line, without dashes: ("per", "card"), ("smt", "true"). */
tilebind_status tilebind_request_set(tilebind_request* request, const char* option, const char* value);
/** Any number of options, as in TILEBIND_OPTIONS: "--per card --no-smt" or "per=card,no-smt". */
tilebind_status tilebind_request_parse(tilebind_request* request, const char* options);
/** Likewise, but as a site's defaults, which TILEBIND_OPTIONS and the calls above go before. Errors name `source`. */
tilebind_status tilebind_request_parse_defaults(tilebind_request* request, const char* options, const char* source);
void tilebind_request_free(tilebind_request* request);
/** @} */

/** @name Planning and binding
 * A NULL request is the default one, and a NULL node the default or this machine.
 * @{ */
/** Divides a node among `ranks` ranks, and changes no process. */
tilebind_status tilebind_plan_create(const char* node, const tilebind_request* request, int ranks,
                                     tilebind_plan** plan);
/** What one rank was given before tilebind ran, as lists such as "gpu0,gpu1" and "0-7". NULL stands for all that the
 * job has, and "" for no device. `pinned` are the CPUs on which the rank would run. */
typedef struct tilebind_grant {
    const char* devices;
    const char* cpus;
    const char* pinned;
} tilebind_grant;
/** For ranks that were given different things. There are `ranks` grants, and no rank leaves its own. */
tilebind_status tilebind_plan_from_grants(const char* node, const tilebind_request* request,
                                          const tilebind_grant* grants, int ranks, tilebind_plan** plan);
/** Binds this process and gives a plan that holds its share alone. With -1 for `rank` or `ranks` the launcher tells. */
tilebind_status tilebind_bind(const char* node, const tilebind_request* request, int rank, int ranks,
                              tilebind_plan** plan);
/** For a worker that chooses its GPU itself: moves this process to the granted cores local to `device`, which is any of
 * a GPU's names, such as "gpu:1" or a PCI address. Needs no launcher, and writes no mask or rank variable. */
tilebind_status tilebind_bind_near(const char* node, const tilebind_request* request, const char* device,
                                   tilebind_plan** plan);
/** Fills `all` with `bytes` bytes from each of the node's ranks in turn, and returns 0. */
typedef int (*tilebind_allgather)(const char* own, int bytes, char* all, void* context);
/** What tilebind_mpi.h is made of, for other ways to communicate. `spans_job` says that the ranks on all nodes are the
 * whole job. */
tilebind_status tilebind_bind_among(const char* node, const tilebind_request* request, int rank, int ranks,
                                    int spans_job, tilebind_allgather allgather, void* context, tilebind_plan** plan);
/** In its place, for a rank that cannot bind: lets the others go on, unless `allgather` is NULL, and makes `reason` the
 * last error. Returns TILEBIND_BAD_INPUT. */
tilebind_status tilebind_decline(const char* reason, int ranks, tilebind_allgather allgather, void* context);
/** How many shares it holds. */
int tilebind_plan_size(const tilebind_plan* plan);
/** NULL when out of range. */
const tilebind_share* tilebind_plan_share(const tilebind_plan* plan, int index);
/** A note for the user; NULL past the last. */
const char* tilebind_plan_note(const tilebind_plan* plan, int index);
void tilebind_plan_free(tilebind_plan* plan);
/** @} */

/** @name Planning for another process
 * For launchers and plugins: the share of a process that is described, in place of the caller's.
 * @{ */
/** `source` is as for `--node`. */
tilebind_status tilebind_node_load(const char* source, tilebind_node** node);
void tilebind_node_free(tilebind_node* node);
/** Copies `environment`, a NULL-terminated array of "NAME=value"; NULL is the caller's. */
tilebind_status tilebind_process_create(const char* const* environment, tilebind_process** process);
/** On its node. With -1, or without this call, the launcher's variables in its environment tell. */
tilebind_status tilebind_process_set_rank(tilebind_process* process, int rank, int ranks);
/** The CPUs that all ranks on the node divide, such as "0-7"; its masks then count as theirs too. Without this call the
 * process is taken to be the caller, between fork and exec: it has the caller's CPUs and launcher, and waits to meet
 * the node's other ranks where `tilebind run` would. */
tilebind_status tilebind_process_set_cpus(tilebind_process* process, const char* cpus);
/** What it will execute. A launcher, such as torchrun, gets no variable that is meant for one rank. */
tilebind_status tilebind_process_set_program(tilebind_process* process, const char* program);
/** Says that a site binds it, and that its user has not asked. A binding that the user does ask for then replaces this
 * one. */
tilebind_status tilebind_process_set_unasked(tilebind_process* process, int is_unasked);
void tilebind_process_free(tilebind_process* process);
/** Gives a plan that holds the process's share alone, and changes no process. The defaults, also for a NULL node, are
 * those of the process's environment. */
tilebind_status tilebind_assign(const tilebind_node* node, const tilebind_process* process,
                                const tilebind_request* request, tilebind_plan** plan);
/** Binds the calling process's CPUs and memory. Its variables are the caller's to set and remove. */
tilebind_status tilebind_share_apply(const tilebind_share* share);
/** @} */

/** Whether a launch line binds by itself, or starts an interactive shell. */
typedef enum { TILEBIND_LINE_PLAIN, TILEBIND_LINE_BOUND, TILEBIND_LINE_INTERACTIVE } tilebind_line;
/** What a plugin knows of one task. */
typedef struct {
    const char* scheduler;
    int argument_count;
    const char* const* arguments; /**< The site's: "on", "advise", "off" and defaults. */
    const char* typed;            /**< The value of the user's flag, or NULL. */
    tilebind_line line;           /**< What the user's other flags do. */
    int word_count;
    const char* const* command;
} tilebind_plugin_task;

/** @name The schedulers' plugins
 * The plugins hold no rule of their own. A scheduler is "slurm" or "flux".
 * @{ */
/** Fails for a value that the plugin's flag does not take. */
tilebind_status tilebind_plugin_check(const char* typed);
/** In the launcher's own process: reads its command line and its variables. */
tilebind_status tilebind_plugin_read_line(const char* scheduler, int count, const char* const* words,
                                          tilebind_line* line);
/** In the task's process, with the task's environment. Where the task is to be bound, it binds CPUs and memory, and the
 * plan has a share whose variables are the caller's to set. Notes are for the user. Fails only if the user asked. */
tilebind_status tilebind_plugin_serve(const tilebind_plugin_task* task, tilebind_plan** plan);
/** The same in a fork of the scheduler's daemon, whose own variables stay in force. `environment` is the task's. */
tilebind_status tilebind_plugin_serve_with(const tilebind_plugin_task* task, const char* const* environment,
                                           tilebind_plan** plan);
/** @} */

/** @name Shares
 * Lists are comma-separated, and empty where the share has none.
 * @{ */
/** The rank's number on its node. */
int tilebind_share_rank(const tilebind_share* share);
/** Their names, such as "gpu2.1". */
const char* tilebind_share_devices(const tilebind_share* share);
/** The kernel's numbers of its CPUs. */
const char* tilebind_share_cpus(const tilebind_share* share);
/** Its NUMA nodes. */
const char* tilebind_share_memory(const tilebind_share* share);
/** Its network cards. */
const char* tilebind_share_nics(const tilebind_share* share);
/** The first of its network cards. */
const char* tilebind_share_nic(const tilebind_share* share);
/** The CPUs of oneCCL's workers. */
const char* tilebind_share_ccl_cpus(const tilebind_share* share);
/** "NAME=value"; NULL past the last. */
const char* tilebind_share_variable(const tilebind_share* share, int index);
/** The name of one that must be removed; NULL past the last. */
const char* tilebind_share_unset_variable(const tilebind_share* share, int index);
/** "first-touch", or what --mem took. */
const char* tilebind_share_memory_policy(const tilebind_share* share);
/** @} */

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
