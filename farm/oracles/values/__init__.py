"""Values as a symptom: what a script prints, and the arrays that it saves."""
