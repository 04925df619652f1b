import type { Dialect } from '../dialect/dialect.ts'
import { DecodeError } from '../errors.ts'
import { fieldPolicies } from '../masking/sensitive-fields.ts'
import type { Message } from '../message.ts'
import { isResponse } from '../mti.ts'
import { decode } from './decode.ts'
import { scanMessage } from './scan-message.ts'

export interface DecodedResponse {
  message: Message
  /** The private fields in the bitmap that `message` lacks, in ascending order. */
  droppedFields: readonly number[]
}

const noFields: readonly number[] = []

/**
 * As `decode`, but a response loses its unreadable private fields instead of being rejected. A private field with
 * invalid content and a known length is skipped. If the next field cannot be located, the remaining fields are
 * dropped, provided that all are private. A standard field is never dropped, and a request is decoded strictly.
 */
export function decodeResponse(dialect: Dialect, bytes: Buffer): DecodedResponse {
  try {
    return { message: decode(dialect, bytes), droppedFields: noFields }
  } catch (error) {
    const isRecoverable =
      error instanceof DecodeError && error.field > 1 && error.partial && isResponse(error.partial.mti)
    const response = isRecoverable ? recoverResponse(dialect, bytes) : undefined
    if (!response) throw error
    return response
  }
}

function recoverResponse(dialect: Dialect, bytes: Buffer): DecodedResponse | undefined {
  const { privateFields } = fieldPolicies[dialect.edition]
  const { message, numbers, skippedNumbers, failedNumber } = scanMessage(dialect, bytes, privateFields)
  // A later failure shows that the length of a skipped field may have been wrong, so nothing after it is trusted.
  const firstUntrusted = failedNumber === undefined ? Infinity : (skippedNumbers[0] ?? failedNumber)
  const droppedFields = numbers.filter(
    (number) => number >= firstUntrusted || skippedNumbers.includes(number),
  )
  if (!droppedFields.every((number) => privateFields.has(number))) return undefined
  for (const number of droppedFields) delete message.fields[number]
  return { message, droppedFields }
}
