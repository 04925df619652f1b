import { maxMessageCharacters, maxOverheadBytes } from './field.ts'

/** The largest message that any dialect allows, including its prefixes and bitmaps. */
export const maxMessageBytes = maxMessageCharacters + maxOverheadBytes

/** Up to this many bytes, a loop clears them faster than a native call. */
const maxLoopClearLength = 512

// Only the pages that are written use memory.
const scratch = Buffer.alloc(maxMessageBytes + 8)
const view = new DataView(scratch.buffer)

/**
 * The working buffer that all calls share, since encoding and decoding are synchronous. Assign it to a module's
 * constant: V8 accesses that much faster than an import or a parameter. It holds card data, so each entry point of
 * the codec calls `clearScratch` before it returns or throws.
 */
export const getScratch = (): Buffer => scratch

/** Zeroes the scratch buffer up to `end`, and the bytes that `translateScratch` overwrites after it. */
export function clearScratch(end: number): void {
  if (end > maxLoopClearLength) scratch.fill(0, 0, Math.min(end, maxMessageBytes) + 8)
  else for (let offset = 0; offset < end + 8; offset += 8) view.setFloat64(offset, 0, true)
}

/** Returns the scratch buffer up to `end` as Latin-1 text, and clears it. */
export function takeScratchText(end: number): string {
  const text = scratch.toString('latin1', 0, end)
  clearScratch(end)
  return text
}

/** Translates the scratch buffer in place from `start` to `end`, and overwrites up to 7 bytes after `end`. */
export function translateScratch(pairTable: Uint16Array, start: number, end: number): void {
  for (let offset = start; offset < end; offset += 8) {
    const first = translateWord(pairTable, view.getInt32(offset, true))
    const second = translateWord(pairTable, view.getInt32(offset + 4, true))
    view.setInt32(offset, first, true)
    view.setInt32(offset + 4, second, true)
  }
}

const translateWord = (pairTable: Uint16Array, word: number): number =>
  (pairTable[word & 0xffff] as number) | ((pairTable[word >>> 16] as number) << 16)
