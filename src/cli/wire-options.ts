import { type Command, InvalidArgumentError } from 'commander'
import type { Framing, Wire } from '../iso/transport/framing.ts'
import { lengthFormatNames } from '../iso/transport/length-formats.ts'
import { parseHex } from './parse-hex.ts'

export interface WireOptions extends Partial<Omit<Framing, 'length' | 'headerFormat'>> {
  profile?: string
  dialect?: string
  length?: string
  headerFormat?: string
}

export function addWireOptions(command: Command): Command {
  return command
    .option(
      '--profile <name|file>',
      "use this profile's dialect and framing; the options below override them",
    )
    .option(
      '--dialect <name|file>',
      'a built-in dialect (iso87-bcd, iso93-ascii, …), a dialect file, or a jPOS packager (default: iso87-ascii)',
    )
    .option(
      '--length <format>',
      "a frame's length: binary2 (the default on a socket), binary4, bcd2 or ascii4",
    )
    .option('--includes-length', 'the length counts its own bytes')
    .option('--tpdu <hex>', 'a 5-byte TPDU before each message, such as 6000010000', (text) =>
      parseHexOption(text, 5),
    )
    .option('--header <hex>', 'a header before each message', (text) => parseHexOption(text))
    .option('--header-format <format>', 'fixed (the default), echoed or visa')
    .option('--uncounted-header <hex>', 'bytes after the length that it does not count', (text) =>
      parseHexOption(text),
    )
    .option('--trailer <hex>', 'bytes after each message, counted in the length', (text) =>
      parseHexOption(text),
    )
    .option('--echo-keep-alive', 'send back each frame of length zero')
}

/** The wire format that the flags select, and the paths in which their profile puts card data. */
export async function loadWire(flags: WireOptions): Promise<Wire & { maskedPaths?: readonly string[] }> {
  if (flags.profile === undefined) return parseWireFlags(flags)
  const { resolveProfile } = await import('../config/resolve-profile.ts')
  const { compileMessages } = await import('../profiles/templates/compile-messages.ts')
  const { wire, settings } = resolveProfile(flags.profile, process.cwd())
  const { dialect, framing } = await parseWireFlags({ ...wire.framing, ...flags })
  return {
    dialect: flags.dialect === undefined ? wire.dialect : dialect,
    framing,
    maskedPaths: compileMessages(settings).maskedPaths,
  }
}

async function parseWireFlags(options: WireOptions): Promise<Wire> {
  const { loadDialect } = await import('../iso/dialect/dialect.ts')
  const { defaultFraming, findHeaderFormatError, headerFormats } = await import('../iso/transport/framing.ts')
  const { includesLength = false, uncountedHeader, tpdu, header, trailer, echoKeepAlive } = options
  const length = parseChoice('--length', lengthFormatNames, options.length ?? defaultFraming.length)
  const headerFormat = parseChoice('--header-format', headerFormats, options.headerFormat ?? 'fixed')
  const framing: Framing = {
    length,
    includesLength,
    uncountedHeader,
    tpdu,
    header,
    headerFormat,
    trailer,
    echoKeepAlive,
  }
  const errorMessage = findHeaderFormatError(framing)
  if (errorMessage) throw new Error(`--header-format ${errorMessage}`)
  return { dialect: loadDialect(options.dialect ?? 'iso87-ascii'), framing }
}

function parseChoice<Choice extends string>(flag: string, choices: readonly Choice[], text: string): Choice {
  const choice = choices.find((name) => name === text.toLowerCase())
  if (!choice) throw new Error(`${flag} must be one of ${choices.join(', ')}`)
  return choice
}

function parseHexOption(text: string, exactBytes?: number): string {
  try {
    const bytes = parseHex(text)
    if (exactBytes && bytes.length !== exactBytes) throw new Error(`it takes ${exactBytes * 2} hex digits`)
    return bytes.toString('hex').toUpperCase()
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message)
  }
}
