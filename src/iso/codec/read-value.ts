import { DecodeError } from '../errors.ts'
import type { CharacterTable } from './character-table.ts'
import { bulkCopyThreshold, countValueBytes, type Field, isSignedAmount } from './field.ts'
import { assertAvailable, getFillerNibble } from './read-length.ts'
import { getScratch, maxMessageBytes, takeScratchText, translateScratch } from './scratch.ts'

const scratch = getScratch()

/** `bytes` as text in a code page. */
export function decodeText({ pairTables }: CharacterTable, bytes: Buffer): string {
  const end = Math.min(bytes.length, maxMessageBytes)
  if (!pairTables) return bytes.toString('latin1', 0, end)
  bytes.copy(scratch, 0, 0, end)
  translateScratch(pairTables.fromWire, 0, end)
  return takeScratchText(end)
}

/** Writes the `characters` of the value at `offset` to `scratch` at `target`, and returns its byte count. Throws DecodeError. */
export function translateValue(
  field: Field,
  bytes: Buffer,
  offset: number,
  characters: number,
  target: number,
): number {
  const byteCount = countValueBytes(field, characters)
  assertAvailable(field, bytes, offset, byteCount)
  if (field.signTable) {
    scratch[target] = field.signTable.fromWire[bytes[offset] as number] as number
    translatePacked(field, bytes, offset + 1, characters - 1, target + 1)
  } else if (field.characterTable.packed) translatePacked(field, bytes, offset, characters, target)
  else translateText(field, bytes, offset, characters, target)
  if (field.type === 'x+n' && !isSignedAmount(scratch.toString('latin1', target, target + characters)))
    throw new DecodeError(field.number, offset, 'is not a sign (C or D) and then digits')
  return byteCount
}

function translateText(field: Field, bytes: Buffer, start: number, characters: number, target: number): void {
  const { fromWire, allowsEveryByte, pairTables } = field.characterTable
  if (allowsEveryByte && characters > bulkCopyThreshold) {
    bytes.copy(scratch, target, start, start + characters)
    if (pairTables) translateScratch(pairTables.fromWire, target, target + characters)
    return
  }
  for (let index = 0; index < characters; index++) {
    const code = fromWire[bytes[start + index] as number] as number
    if (code < 0) throw createCharacterError(field, start + index)
    scratch[target + index] = code
  }
}

function translatePacked(
  field: Field,
  bytes: Buffer,
  start: number,
  characters: number,
  target: number,
): void {
  const { fromWire } = field.characterTable
  const isOdd = characters % 2 === 1
  let offset = start
  let index = target
  if (isOdd && field.padLeft) scratch[index++] = readBesideFiller(field, bytes, start, offset++)
  for (const end = offset + (characters >> 1); offset < end; offset++) {
    const byte = bytes[offset] as number
    const high = fromWire[byte >> 4] as number
    const low = fromWire[byte & 0xf] as number
    if ((high | low) < 0) throw createCharacterError(field, offset)
    scratch[index++] = high
    scratch[index++] = low
  }
  if (isOdd && !field.padLeft) scratch[index] = readBesideFiller(field, bytes, start, offset)
}

/** Reads the character that shares the byte at `offset` with the filler, which may be 0 or F. */
function readBesideFiller(field: Field, bytes: Buffer, valueStart: number, offset: number): number {
  const byte = bytes[offset] as number
  const filler = getFillerNibble(field, byte)
  if (filler !== field.filler && filler !== 0xf)
    checkZeroFiller(field, filler, (bytes[valueStart] as number) >> 4, offset)
  return translateUnit(field, field.padLeft ? byte & 0xf : byte >> 4, offset)
}

/** Without `bcdPad` or `bcdFiller`, nibbles 0120 could be 012 or 120, so they are rejected. */
function checkZeroFiller(field: Field, filler: number, firstNibble: number, offset: number): void {
  if (filler !== 0) {
    const side = field.padLeft ? 'left' : 'right'
    throw new DecodeError(field.number, offset, `has no filler (0 or F) on the ${side}; check its bcdPad`)
  }
  if (firstNibble === 0 && !field.hasExplicitPad && !field.padLeft) {
    throw new DecodeError(
      field.number,
      offset,
      'has a 0 at both ends, and either could be the filler; set its bcdPad',
    )
  }
}

/** The character code of the byte or nibble `unit`, which is at `offset`. Throws DecodeError. */
export function translateUnit(field: Field, unit: number, offset: number): number {
  const code = field.characterTable.fromWire[unit] as number
  if (code < 0) throw createCharacterError(field, offset)
  return code
}

export const createCharacterError = (field: Field, offset: number): DecodeError =>
  new DecodeError(field.number, offset, `has a character that is not ${field.characterTable.expected}`)
