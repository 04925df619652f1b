import Type, { type TProperties, type TSchema } from 'typebox'

// A description says what to write, and is shown when the value is wrong.

export const defineSection = <Properties extends TProperties>(properties: Properties) =>
  Type.Object(properties, { additionalProperties: false, description: 'a section of keys and values' })

/** A section in which every key is optional. */
export const defineOptions = <Properties extends TProperties>(properties: Properties) =>
  Type.Partial(Type.Object(properties), {
    additionalProperties: false,
    description: 'a section of keys and values',
  })

export const defineText = (description: string, pattern = '\\S') => Type.String({ description, pattern })

export const defineInteger = (minimum: number, maximum: number) =>
  Type.Integer({ minimum, maximum, description: `a whole number from ${minimum} to ${maximum}` })

export const defineEnum = <const Values extends readonly string[]>(...values: Values) =>
  Type.Unsafe<Values[number]>({ type: 'string', enum: values, description: values.join(' or ') })

export const defineIntegerEnum = <const Values extends readonly number[]>(...values: Values) =>
  Type.Unsafe<Values[number]>({ type: 'integer', enum: values, description: values.join(' or ') })

export const defineList = <Item extends TSchema>(item: Item, description: string) =>
  Type.Array(item, { description })

export const booleanSchema = Type.Boolean({ description: 'true or false' })
export const filePathSchema = defineText("a file's path")
export const fieldNumberSchema = defineInteger(2, 192)
export const timeoutSchema = defineInteger(1, 600_000)
export const countSchema = defineInteger(1, 1_000_000)
