#include "cli/run/faults.h"

#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/message.h"
#include "cli/options.h"

#define BLANKS " \t\n"

int run_faults_add(struct run_faults *faults, const char *text)
{
	struct run_fault *entry = &faults->entries[faults->count];

	if (faults->count == MAX_FAULTS)
		return usage_error("a fabric has at most %u faults", MAX_FAULTS);
	if (snprintf(entry->words, sizeof(entry->words), "%s", text) >= FAULT_TEXT_SIZE)
		return usage_error("--fault takes fewer than %u characters", FAULT_TEXT_SIZE);
	entry->text = text;
	faults->count++;
	return EXIT_SUCCESS;
}

static int parse(struct run_fault *entry)
{
	const struct fault *fault = &entry->request.fault;
	char name[] = "--fault", *argv[FAULT_TEXT_SIZE / 2 + 2] = { name }, *rest;
	const char *fabric = fabric_option;
	int argc = 1;

	while ((argv[argc] = strtok_r(argc > 1 ? NULL : entry->words, BLANKS, &rest)))
		argc++;
	fault_read_options(&entry->request, argc, argv);
	if (optind == argc)
		return usage_error("--fault needs a fault, such as 'drop --rate 1%%'");
	fault_read_operands(&entry->request, argc, argv);
	if (entry->request.json || fabric_option != fabric)
		return usage_error("--fault '%s': --json and --fabric are no part of a fault",
				   entry->text);
	if (fault->pid != FAULT_ANY || fault->qp != FAULT_ANY || fault->region != FAULT_ANY)
		return usage_error("--fault '%s': the run has no processes, QPs or regions yet; "
				   "use `rtally fault` once it has",
				   entry->text);
	if (fault_is_momentary(fault))
		return usage_error("--fault '%s' would find nothing to hit yet; say when, with "
				   "--nth or --rate",
				   entry->text);
	return EXIT_SUCCESS;
}

int run_faults_parse(struct run_faults *faults)
{
	for (size_t i = 0; i < faults->count; i++) {
		if (parse(&faults->entries[i]))
			return EXIT_USAGE;
	}
	return EXIT_SUCCESS;
}

int run_faults_set(const struct run_faults *faults, uint32_t run)
{
	struct nic_fault result;

	for (size_t i = 0; i < faults->count; i++) {
		if (fault_set(&faults->entries[i].request, run, &result))
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

void run_faults_review(uint32_t run)
{
	struct nic_fault_list list;
	char text[FAULT_TEXT_SIZE];

	nic_list_faults(&list);
	for (size_t i = 0; i < list.count; i++) {
		if (list.faults[i].run == run && !list.faults[i].fired)
			warning("the fault '%s' never fired",
				fault_format(&list.faults[i].fault, text));
	}
}
