import { formatAmountField } from '../domain/money.ts'
import type { HistoryEntry, Operation, StoredResult } from '../domain/operation.ts'
import { maskedValue } from '../iso/masking/mask.ts'
import type { Fields, Message } from '../iso/message.ts'
import { getMessageClass } from '../iso/mti.ts'
import { getEdition } from './editions/translate.ts'
import {
  formatOriginalData,
  originalDataFields,
  pickFields,
  rebuildRequest,
  rebuildResponseFields,
} from './stored-messages.ts'

// A row of store format 1 has no wire records, so the timeline rebuilds its messages from the row's other values.

export function rebuildFormat1Request(operation: Operation): Message {
  const fields: Fields = { ...rebuildRequest(operation).fields, 2: maskedValue }
  // Only a follow-up is known to have sent DE38. On an original, it may be that of a late approval.
  if (operation.originalId === null) delete fields[38]
  return { mti: operation.mti, fields }
}

export function rebuildFormat1Response(result: StoredResult): Fields {
  const fields = rebuildResponseFields(result)
  if (result.approvedMinor !== null) fields[4] ??= formatAmountField(result.approvedMinor)
  if (result.authorizationCode !== null) fields[38] = result.authorizationCode
  return fields
}

/** Adds the fields that name the original to a `sent` history entry. */
export function rebuildFormat1SentFields(operation: Operation, { mti = '', fields }: HistoryEntry): Fields {
  // The row of a partial reversal does not have its original's values.
  if (operation.kind === 'REVERSO') return { 37: operation.rrn, ...fields }
  const numbers = getMessageClass(mti) === 'reversal' ? [4, 32, 37] : [32, 37]
  const request = rebuildRequest(operation).fields
  if (operation.hostRrn !== null) request[37] = operation.hostRrn
  return {
    ...pickFields(request, numbers),
    [originalDataFields[getEdition(mti)]]: formatOriginalData(operation),
    ...fields,
  }
}
