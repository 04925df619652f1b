import { getPrefixSize, type LengthPrefix, plainPrefixes, readFrameSize } from './length-formats.ts'
import { hasVisaHeader } from './visa-header.ts'

const visaPrefix: LengthPrefix = { length: 'binary2', includesLength: false, uncountedHeader: '0000' }

/** Names the settings that would read `firstChunk`, the first bytes of a connection, if `framing` does not. */
export function suggestFraming(
  framing: LengthPrefix & { headerFormat?: string },
  firstChunk: Buffer,
): string | undefined {
  if (framing.headerFormat !== 'visa' && startsWithVisaFrame(firstChunk))
    return `${formatSuggestion(visaPrefix, ', headerFormat: visa')}, with a 22-byte \`header\``
  if (isWholeFrames(framing, firstChunk)) return undefined
  const hasZerosAfterLength = firstChunk.toString('hex', 2, 4) === visaPrefix.uncountedHeader
  const candidates = hasZerosAfterLength ? [...plainPrefixes, visaPrefix] : plainPrefixes
  const match = candidates.find((candidate) => isWholeFrames(candidate, firstChunk))
  if (match) return formatSuggestion(match)
  if (/^1[56]030/.test(firstChunk.toString('hex', 0, 3))) return 'the peer speaks TLS: set `tls`'
  if (/^(GET |POST |HEAD |HTTP\/)/.test(firstChunk.toString('latin1', 0, 5)))
    return 'the peer speaks HTTP: check the port'
  return undefined
}

function formatSuggestion({ length, includesLength, uncountedHeader }: LengthPrefix, otherKeys = ''): string {
  const uncounted = uncountedHeader ? `, uncountedHeader: "${uncountedHeader}"` : ''
  return `the peer's first bytes fit \`framing: { length: ${length}, includesLength: ${includesLength}${uncounted}${otherKeys} }\``
}

function startsWithVisaFrame(bytes: Buffer): boolean {
  const prefixSize = getPrefixSize(visaPrefix)
  return bytes.length > prefixSize && hasVisaHeader(bytes.subarray(prefixSize), bytes.readUInt16BE(0))
}

function isWholeFrames(prefix: LengthPrefix, bytes: Buffer): boolean {
  const prefixSize = getPrefixSize(prefix)
  let offset = 0
  while (offset + prefixSize <= bytes.length) {
    const size = readFrameSize(prefix, bytes, offset)
    if (!(size >= prefixSize)) return false
    offset += size
  }
  return offset === bytes.length
}
