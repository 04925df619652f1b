import Type from 'typebox'
import {
  booleanSchema,
  defineEnum,
  defineInteger,
  defineList,
  defineOptions,
  defineText,
} from './schema-types.ts'

const column = defineText("a column's name, its number from 1, or none")
const values = defineList(defineText('a value as the file writes it'), 'a list of values')

export const statementSchema = defineOptions({
  directory: defineText("a directory's path"),
  period: defineEnum('name', 'contents'),
  datePattern: defineText(
    'text with one each of YYYY or YY, MM and DD, such as "DD/MM/YYYY"',
    '^(?!.*(?:MM.*MM|DD.*DD|YY[^Y]+YY))(?=.*YY)(?=.*MM)(?=.*DD)',
  ),
  sentNextDay: booleanSchema,
  lateAfterMs: defineInteger(1, 90 * 86_400_000),
  skewSeconds: defineInteger(0, 86_400),
  columns: defineOptions({
    rrn: column,
    amount: column,
    debit: column,
    credit: column,
    indicator: column,
    currency: column,
    type: column,
    status: column,
  }),
  rows: defineEnum('balances', 'postings'),
  types: defineOptions({ debit: values, credit: values, reversal: values, fee: values }),
  status: defineOptions({ posted: values, notPosted: values }),
  currency: defineText('an ISO 4217 code, such as USD or 840', '^([A-Za-z]{3}|\\d{3})$'),
  decimal: defineEnum('point', 'comma'),
  minorUnits: booleanSchema,
  minusSign: defineEnum('redundant', 'inverts'),
  widths: Type.Array(defineInteger(1, 10_000), {
    minItems: 2,
    description: 'a list of at least two column widths',
  }),
})
