# Writes the files of the folder INPUT to OUTPUT as C++: {"NAME", "CONTENTS"}, for each.
file(GLOB names RELATIVE ${INPUT} ${INPUT}/*)
file(WRITE ${OUTPUT} "")
foreach(name IN LISTS names)
  file(READ ${INPUT}/${name} text)
  file(APPEND ${OUTPUT} "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
