import { type Command, InvalidArgumentError } from 'commander'

export interface ConfigOptions {
  config: string
  json?: boolean
}

export function addConfigOption(command: Command): Command {
  return command.option('-c, --config <file>', 'the configuration file', 'autorizador.yaml')
}

/** Adds subcommand `name` to `parent`, with the --config and --json options of a command that uses the store. */
export function addStoreCommand(parent: Command, name: string, description: string): Command {
  return addConfigOption(parent.command(name).description(description)).option('--json', 'print JSON')
}

export function createIntegerParser(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text)
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`)
  }
}

export function addLimitOption(command: Command): Command {
  return command.option(
    '--limit <count>',
    'the maximum number of entries',
    createIntegerParser(1, 100_000),
    100,
  )
}
