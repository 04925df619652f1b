import { redefinedFields } from '../../iso/dialect/iso1993.ts'
import type { Edition } from '../../iso/dialect/schema.ts'
import { EncodeError } from '../../iso/errors.ts'
import { type Fields, getNonBlankValue, type Message, originalData } from '../../iso/message.ts'
import { getMessageClass } from '../../iso/mti.ts'
import { findNearestYear } from '../local-time.ts'
import { isApprovedAdviceCode, translateResponseCode } from './response-codes.ts'

// Translation between ISO 8583:1987 and 1993. A field whose meaning differs is mapped here, or else dropped.

export const getEdition = (mti: string): Edition => (mti[0] === '1' ? 1993 : 1987)

/** The field that says what a network management request is for. */
export const networkCodeFields = { 1987: 70, 1993: 24 } as const

const toMti = (mti: string, edition: Edition): string => (edition === 1987 ? '0' : '1') + mti.slice(1)

/** Pairs of a 1987 PAN entry mode and a 1993 card data input mode (position 7 of DE22). */
const entryModes = [
  ['01', '6'],
  ['01', '1'],
  ['02', '2'],
  ['90', '2'],
  ['80', '2'],
  ['05', '5'],
  ['95', '5'],
  ['07', 'M'],
  ['91', 'A'],
  ['81', 'S'],
] as const
/** An estimated amount, an increment, and the completions of an earlier authorization. */
const preAuthorizationFunctions = new Set(['101', '103', '105', '106', '107', '201', '202'])
const reasonCodes: Record<string, string> = { 4000: '17', 4002: '22', 4006: '68', 4021: '68' }
const feeFields = { 1987: [28, 29, 30, 31], 1993: [46] }

export function omitRedefinedFields(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([number]) => !redefinedFields.has(Number(number))))
}

/** Returns `request` itself if it is already of `edition`. Throws EncodeError rather than drop a fee. */
export function translateRequest(request: Message, edition: Edition, nowMs: number): Message {
  const sourceEdition = getEdition(request.mti)
  if (sourceEdition === edition) return request
  const feeField = feeFields[sourceEdition].find((number) => /[1-9]/.test(request.fields[number] ?? ''))
  if (feeField !== undefined)
    throw new EncodeError(feeField, `is a fee, which is not translated to ISO 8583:${edition}`)
  // DE90 names an original by its transmission time and DE56 by its local time, so a translated reference could match
  // another operation at the host. The profile's templates name an original that the gateway has stored.
  const { 56: _, ...fields } = request.fields
  return edition === 1987 ? translateTo1987({ mti: request.mti, fields }) : translateTo1993(request, nowMs)
}

export function translateTo1987({ mti, fields: source }: Message): Message {
  const fields = omitRedefinedFields(source)
  const {
    12: dateTime,
    22: dataCode,
    24: functionCode = '',
    25: reason = '',
    26: category,
    39: code,
    56: original,
  } = source
  if (dateTime !== undefined) Object.assign(fields, { 12: dateTime.slice(6), 13: dateTime.slice(2, 6) })
  if (category !== undefined) fields[18] ??= category
  if (dataCode !== undefined)
    fields[22] =
      (entryModes.find(([, mode]) => mode === dataCode[6])?.[0] ?? '00') + (dataCode[1] === '1' ? '1' : '2')
  if (getMessageClass(mti) === 'reversal') {
    if (reasonCodes[reason]) fields[39] = reasonCodes[reason]
  } else {
    fields[25] = preAuthorizationFunctions.has(functionCode) ? '06' : '00'
    if (code !== undefined) fields[39] = translateAdviceCode(code, 1987)
  }
  if (original !== undefined) {
    // The acquirer id has a two-digit length, which some senders omit.
    const rest = original.slice(22)
    const acquirerId = Number(rest.slice(0, 2)) === rest.length - 2 ? rest.slice(2) : rest.slice(-11)
    const [stan, transmissionTime] = [original.slice(4, 10), original.slice(12, 22).padEnd(10, '0')]
    fields[90] = originalData({ mti: toMti(original.slice(0, 4), 1987), stan, transmissionTime, acquirerId })
  }
  return { mti: toMti(mti, 1987), fields }
}

/** The host profile's templates add the function code, and the local time if the request has none. */
function translateTo1993({ mti, fields: source }: Message, nowMs: number): Message {
  const fields = omitRedefinedFields(source)
  const { 12: time, 13: date, 18: category, 22: entryMode, 39: code } = source
  const withYear = (dateTime: string): string => String(findNearestYear(dateTime, nowMs)).slice(2) + dateTime
  if (time !== undefined && getNonBlankValue(date) !== undefined) fields[12] = withYear(date + time)
  if (category !== undefined) fields[26] = category
  if (entryMode !== undefined) fields[22] = toDataCode(entryMode, source[52] !== undefined)
  if (code !== undefined) fields[39] = translateAdviceCode(code, 1993)
  return { mti: toMti(mti, 1993), fields }
}

const translateAdviceCode = (code: string, edition: Edition): string =>
  translateResponseCode(code, edition, isApprovedAdviceCode(code) ? '00' : '05')

/** The 12 positions of a 1993 DE22. What a 1987 entry mode does not say is 0, for unknown. */
function toDataCode(entryMode: string, hasPin: boolean): string {
  const inputMode = entryModes.find(([mode]) => mode === entryMode.slice(0, 2))?.[1] ?? '0'
  const pinCapability = entryMode[2] === '1' ? '1' : '0'
  const cardPresent = '25MA'.includes(inputMode) ? '1' : '0'
  return `0${pinCapability}000${cardPresent}${inputMode}${hasPin ? '1' : '0'}000${pinCapability}`
}
