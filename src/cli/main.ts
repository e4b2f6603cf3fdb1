#!/usr/bin/env node
/** The `millrace` command. Each subcommand is a module, loaded only when it is needed. */
import { readFileSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { MillraceError, messageOf, systemCodeOf, systemError } from "../base/errors.js";
import { withFlagNames } from "./source-flags.js";
import { printable } from "./terminal.js";

/** Each names a module beside this one that exports `register(program)`. */
const COMMANDS = ["doctor", "ls", "show", "convert", "copy", "bench", "run", "sweep"];
const EXIT_FAILURE = 1;
const EXIT_BAD_USAGE = 2;

interface CommandModule {
  register(program: Command): void;
}

async function createProgram(requested: string | undefined): Promise<Command> {
  const manifest = readFileSync(new URL("../../../package.json", import.meta.url), "utf8");
  const { version, description } = JSON.parse(manifest) as Record<string, string>;
  const program = new Command("millrace").description(description).version(version);
  program.exitOverride().enablePositionalOptions().showHelpAfterError("(add --help for usage)");
  for (const name of requested && COMMANDS.includes(requested) ? [requested] : COMMANDS) {
    const module: CommandModule = await import(`./${name}.js`);
    module.register(program);
  }
  return program;
}

function exitStatusOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_BAD_USAGE;
  if (!(error instanceof MillraceError)) throw error;
  printFailure(withFlagNames(error.message));
  return EXIT_FAILURE;
}

function printFailure(message: string): void {
  process.stderr.write(`millrace: ${message.split("\n").map(printable).join("\n")}\n`);
}

/**
 * Output that cannot be written never stops a command. To end it there would leave the rest of its
 * work undone, and give a status that says nothing about that work.
 */
function outliveOutputErrors(): void {
  let isReported = false;
  process.stderr.on("error", () => undefined);
  process.stdout.on("error", (error) => {
    // The reader has seen enough, as in `millrace ls big.h5 | head`.
    if (isReported || systemCodeOf(error) === "EPIPE") return;
    isReported = true;
    printFailure(messageOf(systemError("cannot write to standard output", error)));
    process.once("exit", () => {
      process.exitCode ||= EXIT_FAILURE;
    });
  });
}

outliveOutputErrors();
try {
  const program = await createProgram(process.argv[2]);
  await program.parseAsync();
} catch (error) {
  process.exitCode = exitStatusOf(error);
}
