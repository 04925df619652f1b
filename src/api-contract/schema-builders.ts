import Type, { type TSchema } from 'typebox'

/** The schema keyword that describes a field's expected format, for use in validation errors. */
export const hintKeyword = 'x-envia'

export const buildAnnotations = (description: string, hint?: string) => ({
  description,
  ...(hint && { [hintKeyword]: hint }),
})

export const noAdditionalProperties = { additionalProperties: false } as const

export const createEnumSchema = <const Values extends readonly string[]>(
  values: Values,
  description: string,
) => Type.Unsafe<Values[number]>({ type: 'string', enum: [...values], description })

export const allowNull = <Schema extends TSchema>(schema: Schema) =>
  Type.Unsafe<Type.Static<Schema> | null>({ ...schema, type: [(schema as { type?: string }).type, 'null'] })

export const allowNullOrAbsent = <Schema extends TSchema>(schema: Schema) => Type.Optional(allowNull(schema))

export const createStringSchema = (description: string, hint?: string, options: Type.TStringOptions = {}) =>
  Type.String({ ...buildAnnotations(description, hint), ...options })

export const createFreeTextSchema = (description: string, maxLength: number) =>
  createStringSchema(description, `texto de hasta ${maxLength} caracteres, sin caracteres de control`, {
    maxLength,
    pattern: '^[^\\p{Cc}\\p{Cs}]*$',
  })

export const createFieldsSchema = (description: string, hint?: string) =>
  Type.Unsafe<Record<string, string>>({
    type: 'object',
    ...buildAnnotations(description, hint),
    maxProperties: 127,
    additionalProperties: createStringSchema(
      'Binary fields are in hex',
      'el valor del campo entre comillas; los binarios, en hexadecimal',
      { pattern: '^\\P{Cs}*$' },
    ),
  })

export const dateTimeSchema = Type.String({ format: 'date-time' })

export const instantHint = 'fecha y hora RFC 3339 con zona, como 2027-01-05T12:00:00Z'
