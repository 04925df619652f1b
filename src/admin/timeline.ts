import { getResponseCode } from '../api-contract/result-codes.ts'
import type { HistoryEntry, Operation, StoredResult } from '../domain/operation.ts'
import { findFieldNode } from '../iso/composite/read-paths.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import { maskedValue, maskFields } from '../iso/masking/mask.ts'
import type { Fields, Message } from '../iso/message.ts'
import { getMessageClass } from '../iso/mti.ts'
import {
  rebuildFormat1Request,
  rebuildFormat1Response,
  rebuildFormat1SentFields,
} from '../profiles/format-1-messages.ts'
import { withPanText } from '../profiles/stored-messages.ts'
import { readRecordedRequest, readWireRecord } from '../profiles/wire-record.ts'
import { formatTimestamp } from '../runtime/format-time.ts'

export interface TimelineEntry {
  at: string
  event: HistoryEntry['event']
  mti: string | null
  /** A description of the event. */
  text: string
  /** The message was stored by version 0.1.0, which kept only some of its fields. */
  isPartial: boolean
  /** `path` is the field's `number` as text, or a subfield's path. */
  fields: { number: number; path: string; name: string; value: string }[]
}

/** A history entry whose `fields` are masked and complete, unless `isPartial`. */
type DecodedEntry = HistoryEntry & { readonly isPartial?: boolean }

/** The PAN is shown from `bin` and `last4`, and is never decrypted. */
export function buildTimeline(operation: Operation, dialect: Dialect): TimelineEntry[] {
  const history = operation.history.flatMap((entry) => decodeHistoryEntry(operation, entry))
  const [requested, ...attempt] = buildRequestEntries(operation)
  // The sort is stable, so within one millisecond an earlier attempt stays before the current one.
  const earlier = history.filter(({ atMs }) => operation.attempt > 1 && atMs <= operation.attemptedAtMs)
  const later = history.filter((entry) => !earlier.includes(entry))
  return [requested as DecodedEntry, ...earlier, ...attempt, ...later, ...buildConfirmationEntries(operation)]
    .sort((a, b) => a.atMs - b.atMs)
    .map(({ atMs, event, mti, fields = {}, note, isPartial = false }: DecodedEntry) => {
      const maskedFields = withPanText(maskFields(dialect, fields), formatMaskedCard(operation))
      const text = note ?? describeMessage(mti ?? '', event)
      return {
        at: formatTimestamp(atMs),
        event,
        mti: mti ?? null,
        text: isPartial ? `${text} (partial: rebuilt from the fields that version 0.1.0 stored)` : text,
        isPartial,
        fields: Object.entries(maskedFields)
          .map(([path, value]) => {
            const name = findFieldNode(dialect, path)?.field.name ?? ''
            return { number: Number.parseInt(path, 10), path, name, value }
          })
          .sort((a, b) => a.number - b.number),
      }
    })
}

export const formatMaskedCard = ({ bin, last4 }: Operation): string =>
  last4 === '' ? '' : bin + maskedValue + last4

function buildRequestEntries(operation: Operation): DecodedEntry[] {
  const { result, kind, attemptedAtMs, createdAtMs, attempt, requestRecord } = operation
  const entries: DecodedEntry[] = []
  const addNote = (atMs: number, note: string): unknown => entries.push({ atMs, event: 'note', note })
  const originalSuffix = operation.originalId === null ? '' : ` of ${operation.originalId}`
  addNote(createdAtMs, `${kind}${originalSuffix} requested by ${operation.client} (${operation.channel})`)
  if (attempt > 1) addNote(attemptedAtMs, `retried (attempt ${attempt})`)

  // The messages of a REVERSO operation are in a history: its own if it is partial, else its original's.
  const mayHaveBeenSent = result === null || result.responseMti !== null || result.status === 'INDETERMINADA'
  if (kind !== 'REVERSO' && mayHaveBeenSent && requestRecord !== '')
    entries.push({
      atMs: attemptedAtMs,
      event: 'sent',
      ...readRequest(operation),
      isPartial: requestRecord === null,
    })
  if (result === null) return entries

  // `latencyMs` is rounded independently, so clamp the time: the result must not sort after its reversal.
  const completedAtMs = Math.min(
    attemptedAtMs + result.latencyMs,
    operation.reversal?.scheduledAtMs ?? Infinity,
  )
  if (kind !== 'REVERSO' && result.responseMti !== null) {
    const fields = readResponseFields(operation, result)
    const isPartial = operation.responseRecord === null
    entries.push({ atMs: completedAtMs, event: 'received', mti: result.responseMti, fields, isPartial })
  }
  addNote(
    completedAtMs,
    `result ${result.status}, code ${getResponseCode(result)} (${result.cause.replaceAll('_', ' ')})`,
  )
  return entries
}

function decodeHistoryEntry(operation: Operation, entry: HistoryEntry): DecodedEntry[] {
  const { atMs, event, record, droppedCount } = entry
  const note = `${droppedCount} ${droppedCount === 1 ? 'entry' : 'entries'} omitted here`
  const gap = droppedCount ? [{ atMs, event: 'note', note } as const] : []
  if (event === 'note') return [...gap, entry]
  if (record !== undefined) return [...gap, { ...entry, fields: readWireRecord(record) }]
  const fields = event === 'sent' ? rebuildFormat1SentFields(operation, entry) : (entry.fields ?? {})
  return [...gap, { ...entry, fields, isPartial: true }]
}

function readRequest(operation: Operation): Message {
  const { requestRecord } = operation
  return requestRecord ? readRecordedRequest(operation, requestRecord) : rebuildFormat1Request(operation)
}

function readResponseFields(operation: Operation, result: StoredResult): Fields {
  if (operation.responseRecord === null) return rebuildFormat1Response(result)
  const request = readRequest(operation)
  return readWireRecord(operation.responseRecord, (number) => request.fields[number])
}

function buildConfirmationEntries({ reversal }: Operation): HistoryEntry[] {
  const atMs = reversal?.confirmedAtMs
  return atMs == null ? [] : [{ atMs, event: 'note', note: 'reversal confirmed: REVERSADA' }]
}

const subjects: Record<string, string> = { reversal: 'reversal', administrative: 'ledger inquiry' }

function describeMessage(mti: string, event: HistoryEntry['event']): string {
  const subject = subjects[getMessageClass(mti) ?? ''] ?? 'request'
  if (event === 'received') return `response to the ${subject}`
  return mti.endsWith('1') ? `${subject}, repeated` : subject
}
