import { kinds } from '../../domain/operation.ts'
import { initiators, salesChannels } from '../../domain/payment-data.ts'

const booleans = ['true', 'false']

/** Every value of each placeholder that has a fixed set. */
export const valuesByPlaceholder: ReadonlyMap<string, readonly string[]> = new Map<string, readonly string[]>(
  [
    ['kind', kinds],
    ['source', ['json', 'iso', 'socket']],
    ['channel', salesChannels],
    ['initiator', initiators],
    ['recurring', ['true']],
    ['acceptsPartial', booleans],
    ['isOriginalAmount', booleans],
    ['isFinalCapture', booleans],
    ['messageClass', ['authorization', 'financial']],
    ['reversal.reason', ['timeout', 'malfunction', 'requested']],
  ],
)

/** The value of placeholder `name` that equals `text` in any letter case, or else `text`. */
export const normalizeValue = (name: string, text: string): string =>
  valuesByPlaceholder.get(name)?.find((value) => value.toLowerCase() === text.toLowerCase()) ?? text
