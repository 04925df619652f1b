import type { Field } from './field.ts'
import { readLength } from './read-length.ts'
import { translateValue } from './read-value.ts'
import { clearScratch, takeScratchText } from './scratch.ts'

/** Decodes one value, including its length prefix, at `offset`. Throws DecodeError. */
export function decodeField(
  field: Field,
  bytes: Buffer,
  offset: number,
): { value: string; endOffset: number } {
  const characters = readLength(field, bytes, offset)
  const start = offset + field.prefixBytes
  try {
    const endOffset = start + translateValue(field, bytes, start, characters, 0)
    return { value: takeScratchText(characters), endOffset }
  } catch (error) {
    clearScratch(characters)
    throw error
  }
}
