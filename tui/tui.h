/*
 * The dashboard: snapshots in, commands out. It draws on the terminal and knows no collector.
 * The caller polls tui_fd and handles signals.
 */
#pragma once

#include "tui/model/commands.h"

struct tui;

/* Checks a theme without touching the terminal, so that a bad one is reported before attaching. */
bool tui_check_options(const struct tui_options *options, struct error *error);
/* Takes over the terminal, and sees to it that a crash restores it. */
struct tui *tui_create(const struct tui_options *options, struct error *error);
void tui_destroy(struct tui *tui);

int tui_fd(const struct tui *tui);
/* Handles waiting input until it yields a command. False once there is none left. */
bool tui_next_command(struct tui *tui, struct tui_command *command);
/* Draws, if anything has changed. Call it before each poll. */
void tui_draw(struct tui *tui);
void tui_resize(struct tui *tui);
/* Give the terminal back before stopping, and take it again after SIGCONT. */
void tui_suspend(struct tui *tui);
void tui_resume(struct tui *tui);

/* These retain what they are given. `ends_interval` is false for a snapshot between two ticks. */
void tui_set_snapshot(struct tui *tui, const struct snapshot *snapshot, bool ends_interval);
/* A snapshot to compare with: its histograms are laid over those of matching functions. */
void tui_set_comparison(struct tui *tui, const struct snapshot *old, const char *file_name);
void tui_set_processes(struct tui *tui, const struct process_list *processes);
void tui_set_parameters(struct tui *tui, const struct parameter_listing *listing);
/* May come twice: unranked at once, and ranked after sampling. */
void tui_set_catalog(struct tui *tui, const struct catalog *catalog,
                     const struct tui_preset_offer *offers, size_t offer_count);

/* Each opens its picker, which then asks for what it lists. */
void tui_open_process_picker(struct tui *tui);
void tui_open_function_picker(struct tui *tui);

/* Shows `reason` and asks whether the agent may be loaded, until a key is pressed. */
void tui_ask_for_agent(struct tui *tui, const char *reason);
void tui_set_logging(struct tui *tui, bool on);
void tui_message(struct tui *tui, enum tui_tone tone, const char *format, ...) PRINTF_LIKE(3);
