import { formatMoney } from '../domain/money.ts'
import { maskPan } from '../iso/masking/mask.ts'
import { type Message, panOf } from '../iso/message.ts'
import { isResponse } from '../iso/mti.ts'
import { isEdition1993 } from './editions.ts'

/** Formats a message as one line, with no card data and no terminal control characters. */
export function formatTraceLine(
  atMs: number,
  direction: 'in' | 'out',
  { mti, fields }: Message,
  note?: string | null,
): string {
  const pan = direction === 'in' ? panOf(fields) : undefined
  const is1993 = isEdition1993(mti)
  const parts = [
    new Date(atMs).toISOString().slice(11, 23),
    `${direction.padEnd(3)} ${mti}`,
    fields[11] && `stan ${fields[11]}`,
    fields[37] && `rrn ${fields[37]}`,
    !is1993 && fields[70] && `network ${fields[70]}`,
    is1993 && fields[24] && `function ${fields[24]}`,
    is1993 && fields[25] && `reason ${fields[25]}`,
    fields[4] && formatMoney(Number(fields[4]), fields[49] ?? ''),
    pan && (isMasked(pan) ? pan : maskPan(pan)),
    fields[39] && `${direction === 'in' && !is1993 && !isResponse(mti) ? 'reason' : 'code'} ${fields[39]}`,
    note && `[${note}]`,
  ]
  return replaceControlCharacters(parts.filter(Boolean).join('  '))
}

const isMasked = (pan: string): boolean => /^\d{0,6}\*+\d{4}$/.test(pan)

export const replaceControlCharacters = (text: string): string => text.replaceAll(/\p{C}/gu, '?')
