/** Parses pasted hex: in either case, with 0x or \x, and split by spaces, lines or punctuation. */
export function parseHex(text: string): Buffer {
  // Without this check, 0x1 0x2 would parse as the single byte 0x12.
  const halfByteIndex = text.search(/(?<=\b0x|\\x)[\da-f](?![\da-f])/i)
  if (halfByteIndex >= 0)
    throw new Error(`character ${halfByteIndex + 1} is half a byte; write two hex digits for each`)
  const spaced = text.replaceAll(/\b0x|\\x|[\s,:"'[\]{}-]/gi, (mark) => ' '.repeat(mark.length))
  const invalidIndex = spaced.search(/[^\da-f ]/i)
  if (invalidIndex >= 0)
    throw new Error(
      `character ${invalidIndex + 1} is not a hex digit; give the bytes in hex, and nothing else`,
    )
  const digits = spaced.replaceAll(' ', '')
  if (digits === '') throw new Error('there are no hex digits; give the bytes in hex')
  if (digits.length % 2 === 1) throw new Error(`there are ${digits.length} hex digits; each byte takes two`)
  return Buffer.from(digits, 'hex')
}
